//! Decides which textures to build from each image, and builds them on the task pool.

use std::collections::VecDeque;

use bevy::{
    image::TextureFormatPixelInfo,
    prelude::*,
    render::{
        gpu_readback::{Readback, ReadbackComplete},
        renderer::RenderDevice,
    },
    tasks::{AsyncComputeTaskPool, Task, futures::check_ready},
};

use super::{
    gpu::{Order, Upload},
    plan::{Plan, Recipe, View},
    table::{Entry, Textures},
};
use crate::{
    mipmap::{AlphaUse, generate_mips},
    sampler::Hardware,
};

/// The most bytes of source images that are being worked on at once, unless one image is larger.
const BYTES_IN_FLIGHT: usize = 64 << 20;

/// How far the building of mips and repaired textures has come, for a loading screen.
#[derive(Resource, Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
#[reflect(Resource)]
pub struct MipProgress {
    /// Textures built since the game started.
    pub done: usize,
    /// Textures waiting or being built.
    pub pending: usize,
}

/// A texture made from an image.
pub(crate) struct Build {
    pub recipe: Recipe,
    /// Whether it takes the place of the image's own texture, or stands beside it.
    pub in_place: bool,
    /// Whether a use needs it now; otherwise it is only kept for the next swap.
    pub wanted: bool,
    /// The image revision that the GPU has it from.
    pub installed: Option<u64>,
    /// Whether it is there only to undo a repair.
    restores: bool,
    queued: bool,
}

impl Entry {
    /// Notes new texels. Bevy's upload replaces a texture that was built in place; the others
    /// show the old texels until they are rebuilt, unless they no longer fit the image.
    pub(super) fn outdate_builds(&mut self, reshaped: bool) {
        self.revision += 1;
        for build in self.builds.iter_mut().filter(|b| b.in_place || reshaped) {
            self.stamp += u64::from(build.installed.take().is_some());
        }
    }

    /// As much of `view` as can be bound now; `None` if nothing would look right.
    pub(super) fn available(&self, view: View) -> Option<View> {
        let Some(recipe) = view.recipe else {
            return Some(view);
        };
        let mut builds = self.builds.iter();
        if builds.any(|build| build.recipe == recipe && build.installed.is_some()) {
            return Some(view);
        }
        self.fits(&recipe).then_some(View {
            // Without mips, anisotropy takes older lavapipe minutes for one frame.
            sampler: view.sampler.map(Hardware::isotropic),
            ..View::UNCHANGED
        })
    }

    /// Whether a texture from `recipe` has the image's own shape and format.
    fn fits(&self, recipe: &Recipe) -> bool {
        let format = self.facts.as_ref().map(|facts| facts.format);
        !recipe.cube && format == Some(recipe.mips.format)
    }

    pub(crate) fn installed_builds(&self) -> Vec<Recipe> {
        let installed = self.builds.iter().filter(|build| build.installed.is_some());
        installed.map(|build| build.recipe).collect()
    }
}

struct Job {
    image: AssetId<Image>,
    recipe: Recipe,
    revision: u64,
    bytes: usize,
    work: Work,
}

enum Work {
    /// The texels have left the main world, and this entity fetches them from the GPU.
    Fetching(Entity),
    Building(Task<Option<Upload>>),
}

#[derive(Default)]
pub(crate) struct Builder {
    queue: VecDeque<(AssetId<Image>, Recipe)>,
    jobs: Vec<Job>,
    done: usize,
}

impl Builder {
    /// Makes an image's list of builds fit its plans.
    pub(super) fn want(&mut self, id: AssetId<Image>, entry: &mut Entry, plans: &[&Plan]) {
        let mut wanted: Vec<Recipe> = Vec::new();
        for recipe in plans.iter().filter_map(|plan| plan.view.recipe) {
            if !wanted.contains(&recipe) {
                wanted.push(recipe);
            }
        }
        let needs_raw = plans.iter().any(|plan| plan.needs_raw);
        let kept = |recipe| plans.iter().any(|plan| plan.keeps == Some(recipe));

        // The texture in place is the only copy of level 0, so a repair there is undone by
        // building again without it, not by dropping it.
        let repaired = entry.builds.iter().find(|build| {
            build.in_place && build.installed.is_some() && build.recipe.mips.bleeds()
        });
        let unrepaired = repaired
            .filter(|build| needs_raw || !kept(build.recipe))
            .map(|build| {
                let mut recipe = build.recipe;
                (recipe.mips.alpha, recipe.mips.alpha_cutoff) = (AlphaUse::Data, None);
                recipe
            });

        let before = entry.installed_builds();
        entry.builds.retain(|build| {
            let in_the_way = build.in_place
                && ((needs_raw && build.recipe.mips.bleeds())
                    || (!wanted.contains(&build.recipe) && !wanted.is_empty()));
            let useful = build.restores && build.installed.is_none()
                || wanted.contains(&build.recipe)
                || (kept(build.recipe) && build.installed == Some(entry.revision));
            useful && !in_the_way
        });
        for build in &mut entry.builds {
            build.wanted = build.restores || wanted.contains(&build.recipe);
        }
        for recipe in wanted.iter().copied().chain(unrepaired) {
            let place_is_free = !entry.builds.iter().any(|build| build.in_place);
            let in_place =
                place_is_free && entry.fits(&recipe) && !(needs_raw && recipe.mips.bleeds());
            let restores = !wanted.contains(&recipe);
            let known = entry.builds.iter().any(|build| build.recipe == recipe);
            if !known && (in_place || !restores) {
                entry.builds.push(Build {
                    recipe,
                    in_place,
                    restores,
                    wanted: true,
                    installed: None,
                    queued: false,
                });
            }
        }
        entry.stamp += u64::from(before != entry.installed_builds());

        for build in &mut entry.builds {
            if build.wanted && build.installed != Some(entry.revision) && !build.queued {
                build.queued = true;
                self.queue.push_back((id, build.recipe));
            }
        }
    }
}

fn build(mut image: Image, recipe: Recipe) -> Task<Option<Upload>> {
    let pool = AsyncComputeTaskPool::get();
    pool.spawn(async move {
        let descriptor = &mut image.texture_descriptor;
        if recipe.cube {
            descriptor.size.height = descriptor.size.width;
            descriptor.size.depth_or_array_layers = 6;
        }
        // Images with mips of their own, and compressed ones, are only read in another format.
        let levels =
            match descriptor.mip_level_count == 1 && crate::mipmap::supports(descriptor.format) {
                true => generate_mips(&mut image, &recipe.mips, Some(pool)).ok()?,
                false => Vec::new(),
            };
        image.texture_descriptor.format = recipe.mips.format;
        Some(Upload {
            recipe,
            in_place: false,
            image,
            levels,
        })
    })
}

pub(super) fn is_busy(textures: Res<Textures>, progress: Res<MipProgress>) -> bool {
    progress.pending > 0 || !textures.builder.queue.is_empty()
}

pub(super) fn finish_builds(mut textures: ResMut<Textures>, mut commands: Commands) {
    let Textures {
        builder,
        entries,
        dirty,
        orders,
        ..
    } = &mut *textures;
    builder.jobs.retain_mut(|job| {
        let entry = entries.get_mut(&job.image);
        let upload = match &mut job.work {
            Work::Fetching(_) if entry.as_ref().is_some_and(|e| e.revision == job.revision) => {
                return true;
            }
            Work::Fetching(fetcher) => {
                commands.entity(*fetcher).try_despawn();
                None
            }
            Work::Building(task) => match check_ready(task) {
                Some(upload) => upload,
                None => return true,
            },
        };
        let Some(entry) = entry else { return false };
        let Some(build) = entry
            .builds
            .iter_mut()
            .find(|build| build.recipe == job.recipe)
        else {
            return false;
        };
        let current = job.revision == entry.revision;
        // Beside the image, a late result is still newer than the one that it replaces.
        let usable =
            current || (!build.in_place && build.installed.is_some_and(|r| r < job.revision));
        // A build that failed on these very texels stays marked, so that it is not tried again.
        build.queued = current && upload.is_none();
        if let Some(mut upload) = upload.filter(|_| usable) {
            upload.in_place = build.in_place;
            build.installed = Some(job.revision);
            entry.stamp += 1;
            builder.done += 1;
            orders.push(Order::Upload(job.image, Box::new(upload)));
        }
        dirty.insert(job.image);
        false
    });
}

pub(super) fn start_builds(
    mut textures: ResMut<Textures>,
    images: Res<Assets<Image>>,
    mut progress: ResMut<MipProgress>,
    mut commands: Commands,
) {
    let Textures {
        builder, entries, ..
    } = &mut *textures;
    let mut in_flight: usize = builder.jobs.iter().map(|job| job.bytes).sum();
    while let Some(&(id, recipe)) = builder.queue.front() {
        let mut entry = entries.get_mut(&id);
        let revision = entry.as_ref().map_or(0, |entry| entry.revision);
        let mut builds = entry.iter_mut().flat_map(|entry| &mut entry.builds);
        let waiting = builds.find(|build| build.recipe == recipe && build.queued);
        // If the game has taken the image out, it is queued again when it comes back.
        let image = waiting.and_then(|build| {
            let image = images.get(id);
            build.queued = image.is_some();
            image
        });
        if let Some(image) = image {
            let bytes = image
                .data
                .as_ref()
                .map_or_else(|| row_bytes(image) * image.height() as usize, Vec::len);
            if in_flight > 0 && in_flight + bytes > BYTES_IN_FLIGHT {
                break;
            }
            in_flight += bytes;
            let work = match image.data {
                Some(_) => Work::Building(build(image.clone(), recipe)),
                None => {
                    let mut fetcher = commands.spawn_empty();
                    fetcher.queue(move |mut fetcher: EntityWorldMut| {
                        let handle = fetcher
                            .resource_mut::<Assets<Image>>()
                            .get_strong_handle(id);
                        if let Some(handle) = handle {
                            fetcher.insert(Readback::texture(handle)).observe(fetched);
                        }
                    });
                    Work::Fetching(fetcher.id())
                }
            };
            builder.jobs.push(Job {
                image: id,
                recipe,
                revision,
                bytes,
                work,
            });
        }
        builder.queue.pop_front();
    }
    progress.set_if_neq(MipProgress {
        done: builder.done,
        pending: builder.queue.len() + builder.jobs.len(),
    });
}

fn row_bytes(image: &Image) -> usize {
    image.width() as usize * image.texture_descriptor.format.pixel_size().unwrap_or(1)
}

fn fetched(
    readback: On<ReadbackComplete>,
    mut textures: ResMut<Textures>,
    images: Res<Assets<Image>>,
    mut commands: Commands,
) {
    commands.entity(readback.entity).try_despawn();
    let mut jobs = textures.builder.jobs.iter_mut();
    let Some(job) = jobs.find(|job| matches!(job.work, Work::Fetching(e) if e == readback.entity))
    else {
        return;
    };
    let Some(mut image) = images.get(job.image).cloned() else {
        return;
    };
    let row = row_bytes(&image);
    let rows = readback
        .data
        .chunks(RenderDevice::align_copy_bytes_per_row(row));
    image.data = Some(
        rows.flat_map(|padded| padded.iter().take(row))
            .copied()
            .collect(),
    );
    job.work = Work::Building(build(image, job.recipe));
}
