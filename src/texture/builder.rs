//! Moves [builds](super::builds) from state to state, and does their work.

use std::collections::BTreeSet;

use bevy::{
    image::TextureFormatPixelInfo,
    prelude::*,
    render::{
        gpu_readback::{Readback, ReadbackComplete},
        renderer::RenderDevice,
    },
    tasks::{AsyncComputeTaskPool, TaskPool, futures::check_ready},
};

use super::{
    builds::{Build, Builds, Footprint, State},
    gpu::{Order, Upload},
    ktx2,
    plan::Recipe,
    rules::ActiveTextureRules,
    table::Textures,
};
use crate::{
    mipmap::{MipError, convert_levels, generate_mips},
    warming::{Readiness, readiness::News},
};

/// The most bytes of source images that are being worked on at once, unless one image is larger.
const BYTES_IN_FLIGHT: usize = 64 << 20;
/// The most bytes of source images that one frame builds itself: a few milliseconds of work.
const BYTES_IN_A_FRAME: usize = 4 << 20;

/// How far the building of mips and repaired textures has come. It knows nothing of an image that
/// is still loading, so a loading screen should ask [`Readiness`].
#[derive(Resource, Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
#[reflect(Resource)]
pub struct MipProgress {
    /// Textures built since the game started.
    pub done: usize,
    /// Textures waiting or being built. An image that keeps changing is not counted.
    pub pending: usize,
}

/// The result of a build.
pub(super) struct Texels {
    /// Level 0, or every level where the source has mips of its own.
    pub image: Image,
    /// The levels that were made below it.
    pub levels: Vec<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Builder {
    pub frame: u64,
    /// The images that have a build under way.
    pub busy: BTreeSet<AssetId<Image>>,
    built_in_frame: usize,
    done: usize,
}

impl Builder {
    pub(super) fn begin_frame(&mut self) {
        self.frame += 1;
        self.built_in_frame = 0;
    }

    /// Builds what is urgent at once, as far as this frame has time for.
    pub(super) fn build_urgent(
        &mut self,
        id: AssetId<Image>,
        image: &Image,
        builds: &mut Builds,
        orders: &mut Vec<Order>,
    ) {
        for build in &mut builds.all {
            if matches!(build.state, State::Queued { is_urgent: true })
                && image.data.is_some()
                && !build.recipe.rereads_file
                && self.built_in_frame + source_bytes(image) <= BYTES_IN_A_FRAME
            {
                self.built_in_frame += source_bytes(image);
                let result = make(image.clone(), &build.recipe, None);
                self.finish(id, build, result, orders);
            }
        }
    }

    fn finish(
        &mut self,
        id: AssetId<Image>,
        build: &mut Build,
        result: Result<Texels, String>,
        orders: &mut Vec<Order>,
    ) {
        let texels = match result {
            Ok(texels) => texels,
            Err(why) => return build.state = State::Failed(why),
        };
        let all_levels = texels.image.data.iter().chain(&texels.levels);
        build.footprint = Some(Footprint {
            levels: texels.image.texture_descriptor.mip_level_count + texels.levels.len() as u32,
            bytes: all_levels.map(|level| level.len() as u64).sum(),
        });
        build.state = State::Ready;
        self.done += 1;
        let upload = Upload {
            build: build.id,
            home: build.home,
            recipe: build.recipe,
            texels,
        };
        orders.push(Order::Upload(id, Box::new(upload)));
    }
}

fn make(mut image: Image, recipe: &Recipe, pool: Option<&TaskPool>) -> Result<Texels, String> {
    let descriptor = &mut image.texture_descriptor;
    if recipe.cut.is_some() {
        descriptor.size.depth_or_array_layers *= descriptor.size.height / descriptor.size.width;
        descriptor.size.height = descriptor.size.width;
    }
    let has_own_mips = descriptor.mip_level_count > 1;
    let unrepaired = (recipe.keeps_level_0 && recipe.mips.bleeds()).then(|| image.data.clone());
    let levels = if !crate::mipmap::supports(image.texture_descriptor.format) {
        // A compressed image is only read in another format.
        image.texture_descriptor.format = recipe.mips.format;
        Ok(Vec::new())
    } else if has_own_mips {
        convert_levels(&mut image, &recipe.mips).map(|()| Vec::new())
    } else {
        generate_mips(&mut image, &recipe.mips, pool)
    };
    let levels = levels.map_err(|error: MipError| error.to_string())?;
    if let Some(unrepaired) = unrepaired {
        image.data = unrepaired;
    }
    Ok(Texels { image, levels })
}

fn run(id: AssetId<Image>, mut image: Image, recipe: Recipe, server: &AssetServer) -> State {
    let file = server.get_path(id).filter(|_| recipe.rereads_file);
    let file = file.map(|path| (server.clone(), path.into_owned()));
    let pool = AsyncComputeTaskPool::get();
    State::Running(pool.spawn(async move {
        if let Some((server, path)) = file {
            ktx2::undo_decoding(&mut image, &server, &path).await;
        }
        make(image, &recipe, Some(pool))
    }))
}

fn row_bytes(image: &Image) -> usize {
    image.width() as usize * image.texture_descriptor.format.pixel_size().unwrap_or(1)
}

fn source_bytes(image: &Image) -> usize {
    let on_gpu = || row_bytes(image) * image.height() as usize;
    image.data.as_ref().map_or_else(on_gpu, Vec::len)
}

pub(super) fn is_busy(textures: Res<Textures>) -> bool {
    !textures.builder.busy.is_empty()
}

/// Wakes the builds that have rested, and takes the results of those that have run.
pub(super) fn advance_builds(mut textures: ResMut<Textures>) {
    let Textures {
        builder,
        entries,
        dirty,
        orders,
        ..
    } = &mut *textures;
    let busy = std::mem::take(&mut builder.busy);
    for id in &busy {
        let entry = entries.get_mut(id);
        for build in entry.into_iter().flat_map(|entry| &mut entry.builds.all) {
            match &mut build.state {
                State::Resting { until } if *until <= builder.frame => {
                    build.state = State::Queued { is_urgent: false };
                }
                State::Running(task) => {
                    if let Some(result) = check_ready(task) {
                        builder.finish(*id, build, result, orders);
                        dirty.insert(*id);
                    }
                }
                _ => {}
            }
        }
    }
    builder.busy = busy;
}

/// Starts queued builds, as far as the bound on memory allows.
pub(super) fn start_builds(
    mut textures: ResMut<Textures>,
    images: Res<Assets<Image>>,
    server: Res<AssetServer>,
    mut progress: ResMut<MipProgress>,
    mut commands: Commands,
) {
    let Textures {
        builder,
        entries,
        dirty,
        device,
        ..
    } = &mut *textures;
    let mut in_flight = 0;
    // If the game has taken the image out, its builds are queued again when it comes back.
    builder.busy.retain(|id| {
        let Some((entry, image)) = entries.get(id).zip(images.get(*id)) else {
            return false;
        };
        let started = entry.builds.all.iter().map(|build| &build.state);
        let started =
            started.filter(|state| matches!(state, State::Fetching(_) | State::Running(_)));
        in_flight += started.count() * source_bytes(image);
        entry.builds.are_under_way()
    });

    let mut pending = 0;
    for &id in &builder.busy {
        let Some((entry, image)) = entries.get_mut(&id).zip(images.get(id)) else {
            continue;
        };
        for build in &mut entry.builds.all {
            let fits = in_flight == 0 || in_flight + source_bytes(image) <= BYTES_IN_FLIGHT;
            if matches!(build.state, State::Queued { .. }) && fits {
                in_flight += source_bytes(image);
                let refusal = || device.as_ref()?.refusal(entry.facts.as_ref()?);
                build.state = if image.data.is_some() {
                    run(id, image.clone(), build.recipe, &server)
                } else if let Some(why) = refusal() {
                    dirty.insert(id);
                    State::Failed(format!("its texels have left the main world, and {why}"))
                } else {
                    State::Fetching(fetch(id, &mut commands))
                };
            }
            pending += usize::from(matches!(
                build.state,
                State::Queued { .. } | State::Fetching(_) | State::Running(_)
            ));
        }
    }
    let done = builder.done;
    progress.set_if_neq(MipProgress { done, pending });
}

/// An image that changes in every frame is never done, and does not count.
pub(super) fn count_unfinished(
    textures: Res<Textures>,
    rules: Option<Res<ActiveTextureRules>>,
    server: Res<AssetServer>,
    mut readiness: ResMut<Readiness>,
) {
    let Textures {
        builder,
        entries,
        loading,
        ..
    } = &*textures;
    let busy = builder.busy.iter().filter_map(|id| entries.get(id));
    let resting = busy.filter(|entry| !entry.builds.has_changed_in(builder.frame));
    readiness.textures = [loading.len(), resting.count()];
    if !builder.busy.is_empty() {
        readiness.note(News::Texels);
    }
    if let Some(rules) = rules.filter(Res::is_changed) {
        readiness.wait_if_loading(&rules.0, &server);
    }
}

/// Reads an image back from the GPU.
#[derive(Component)]
struct Fetcher(AssetId<Image>);

fn fetch(id: AssetId<Image>, commands: &mut Commands) -> Entity {
    let mut fetcher = commands.spawn(Fetcher(id));
    fetcher.queue(move |mut fetcher: EntityWorldMut| {
        let handle = match id {
            AssetId::Uuid { uuid } => Some(uuid.into()),
            _ => fetcher
                .resource_mut::<Assets<Image>>()
                .get_strong_handle(id),
        };
        if let Some(handle) = handle {
            fetcher.insert(Readback::texture(handle)).observe(fetched);
        }
    });
    fetcher.id()
}

fn fetched(
    readback: On<ReadbackComplete>,
    fetchers: Query<&Fetcher>,
    mut textures: ResMut<Textures>,
    images: Res<Assets<Image>>,
    server: Res<AssetServer>,
    mut commands: Commands,
) {
    commands.entity(readback.entity).try_despawn();
    let Ok(&Fetcher(id)) = fetchers.get(readback.entity) else {
        return;
    };
    let entry = textures.entries.get_mut(&id);
    let mut builds = entry.into_iter().flat_map(|entry| &mut entry.builds.all);
    let waiting =
        builds.find(|build| matches!(build.state, State::Fetching(e) if e == readback.entity));
    let (Some(build), Some(mut image)) = (waiting, images.get(id).cloned()) else {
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
    build.state = run(id, image, build.recipe, &server);
}
