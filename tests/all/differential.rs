//! The same seeded operations on two apps, one with the plugins and one without.

use bevy::{image::ToExtents, math::Affine2, render::render_resource::TextureFormat};
use fastrand::Rng;

use crate::{
    harness::*,
    switches::overlay_camera,
    unknown_materials::{Unknown, unknown},
};

#[derive(Asset, bevy::render::render_resource::AsBindGroup, Clone, Default, Reflect)]
struct Registered {}

impl bevy::pbr::MaterialExtension for Registered {}

type Known = bevy::pbr::ExtendedMaterial<StandardMaterial, Registered>;

const CELLS: u32 = 10;
/// The first images are files, and the rest are made in code.
const FILES: usize = 2;
const IMAGES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Inputs {
    /// Nearest samplers and 8-bit images in their own roles, which need no mips or repairs.
    Plain,
    /// Linear samplers, every role and alpha mode, and images that need another format.
    Demanding,
}

/// What a cell shows. Its kind of material goes by its number.
struct Thing {
    entity: Entity,
    material: UntypedHandle,
    image: usize,
    is_visible: bool,
}

struct Game {
    stage: Stage,
    inputs: Inputs,
    random: Rng,
    images: Vec<Handle<Image>>,
    things: Vec<Option<Thing>>,
}

impl Game {
    fn new(with_plugins: bool, inputs: Inputs, seed: u64) -> Self {
        let setup = Setup {
            nearest_by_default: inputs == Inputs::Plain,
            ..default()
        };
        let mut stage = Stage::with_plugins(CELLS, 1, setup, |app| {
            app.add_plugins((
                MaterialPlugin::<Unknown>::default(),
                MaterialPlugin::<Known>::default(),
            ));
            if with_plugins {
                app.add_plugins(TexelPlugins)
                    .register_texel_material::<Known>();
            }
        });
        stage.camera();
        stage.spawn(overlay_camera(1));
        let mut game = Self {
            stage,
            inputs,
            random: Rng::with_seed(seed),
            images: Vec::new(),
            things: (0..CELLS).map(|_| None).collect(),
        };
        for index in 0..IMAGES {
            let image = if index < FILES {
                game.save(index, 8);
                game.stage.load(&format!("{index}.png"))
            } else {
                let texels = game.texels(8);
                let mut image = image_of(8, 8, TextureFormat::Rgba8UnormSrgb, |_, _| vec![0; 4]);
                image.data = Some(texels);
                game.stage.add(image)
            };
            game.images.push(image);
        }
        let images = game.images.clone();
        let loaded = |stage: &Stage| {
            let assets = stage.world().resource::<Assets<Image>>();
            images.iter().all(|image| assets.contains(image))
        };
        game.stage.until(loaded);
        (0..CELLS).for_each(|cell| game.add(cell));
        game.stage.shot();
        game
    }

    /// Bright enough that no mesh looks like the background, even through its alpha.
    fn texels(&mut self, side: u32) -> Vec<u8> {
        (0..side * side * 4)
            .map(|_| self.random.u8(160..))
            .collect()
    }

    fn save(&mut self, index: usize, side: u32) {
        let picture = image::RgbaImage::from_raw(side, side, self.texels(side)).unwrap();
        picture
            .save(self.stage.path(&format!("{index}.png")))
            .unwrap();
    }

    fn base(&mut self, image: usize) -> StandardMaterial {
        let random = &mut self.random;
        let mut material = StandardMaterial {
            base_color: Color::srgb(1.0, 0.5 + random.f32() / 2.0, 1.0),
            uv_transform: Affine2::from_scale(Vec2::splat([1.0, 9.0][random.usize(..2)])),
            alpha_mode: [
                AlphaMode::Opaque,
                AlphaMode::Blend,
                AlphaMode::Mask(random.f32() / 2.0),
            ][random.usize(..3)],
            ..standard(&self.images[image])
        };
        if self.inputs == Inputs::Demanding {
            material.occlusion_texture = random.choice(&self.images).cloned();
            material.normal_map_texture = random.choice(&self.images).cloned();
        }
        material
    }

    /// Gives a cell's material a new value, with this image.
    fn edit(&mut self, cell: u32, image: usize) {
        let base = self.base(image);
        let Some(thing) = &mut self.things[cell as usize] else {
            return;
        };
        thing.image = image;
        fn put<A: Asset>(stage: &mut Stage, handle: &UntypedHandle, asset: A) {
            let mut assets = stage.world_mut().resource_mut::<Assets<A>>();
            assets.insert(handle.id().typed::<A>(), asset).unwrap();
        }
        let (stage, handle) = (&mut self.stage, &thing.material);
        match cell % 5 {
            0 => put(stage, handle, base),
            1 => put(stage, handle, unknown(base)),
            2 => put(
                stage,
                handle,
                Known {
                    base,
                    extension: Registered {},
                },
            ),
            3 => put(
                stage,
                handle,
                ColorMaterial::from(self.images[image].clone()),
            ),
            _ => {
                let mut entity = stage.entity(thing.entity);
                // Bevy keeps the material of an unchanged sprite, with the texture from before a resize.
                let mut sprite = entity.get_mut::<Sprite>().unwrap();
                (sprite.image, sprite.color) = (self.images[image].clone(), base.base_color);
            }
        }
    }

    fn add(&mut self, cell: u32) {
        fn in_3d<M: Material>(stage: &mut Stage, cell: u32) -> (Entity, UntypedHandle) {
            let material = stage.world().resource::<Assets<M>>().reserve_handle();
            (stage.cell(cell, material.clone()), material.untyped())
        }
        let stage = &mut self.stage;
        let place = Transform::from_translation(stage.place(cell).translation * CELL as f32);
        let size = Vec2::splat(CELL as f32);
        let (entity, material) = match cell % 5 {
            0 => in_3d::<StandardMaterial>(stage, cell),
            1 => in_3d::<Unknown>(stage, cell),
            2 => in_3d::<Known>(stage, cell),
            kind => {
                let material = stage.add(ColorMaterial::default());
                let mesh = Mesh2d(stage.add(Rectangle::from_size(size).into()));
                let entity = match kind {
                    3 => stage.spawn((mesh, MeshMaterial2d(material.clone()), place)),
                    _ => stage.spawn((Sprite::sized(size), place)),
                };
                (entity, material.untyped())
            }
        };
        self.things[cell as usize] = Some(Thing {
            entity,
            material,
            image: 0,
            is_visible: true,
        });
        let image = self.random.usize(..IMAGES);
        self.edit(cell, image);
    }

    /// A Bevy game must do this after a resize, or its materials keep the old texture.
    fn rebind_users_of(&mut self, image: usize) {
        for cell in 0..CELLS {
            if self.things[cell as usize]
                .as_ref()
                .is_some_and(|thing| thing.image == image)
            {
                self.edit(cell, image);
            }
        }
    }

    fn operate(&mut self) {
        let (cell, image) = (self.random.u32(..CELLS), self.random.usize(..IMAGES));
        let handle = self.images[image].clone();
        let images = self.stage.world().resource::<Assets<Image>>();
        let side = images.get(&handle).unwrap().width();
        match self.random.u8(..20) {
            0..8 => {
                let texels = self.texels(side);
                self.stage
                    .change(&handle, |image| image.data = Some(texels));
            }
            8 => {
                let side = self.random.u32(1..20);
                let texels = self.texels(side);
                self.stage.change(&handle, |image| {
                    image.resize(UVec2::splat(side).to_extents());
                    image.data = Some(texels);
                });
                self.rebind_users_of(image);
            }
            9 if image < FILES => {
                self.save(image, side);
                let saved = image::open(self.stage.path(&format!("{image}.png"))).unwrap();
                self.stage
                    .world()
                    .resource::<AssetServer>()
                    .reload(format!("{image}.png"));
                self.stage.until(|stage| {
                    let images = stage.world().resource::<Assets<Image>>();
                    images.get(&handle).unwrap().data.as_deref() == Some(saved.as_bytes())
                });
            }
            9..14 => self.edit(cell, image),
            14..17 => {
                if let Some(thing) = self.things[cell as usize].take() {
                    self.stage.entity(thing.entity).despawn();
                }
                if self.random.u8(..4) > 0 {
                    self.add(cell);
                }
            }
            17 => {
                // Long enough for a changed image to be rebuilt.
                self.stage.frames(20);
            }
            _ => {
                if let Some(thing) = &mut self.things[cell as usize] {
                    thing.is_visible = self.random.u8(..3) > 0;
                    let visibility = [Visibility::Hidden, Visibility::Visible];
                    self.stage
                        .entity(thing.entity)
                        .insert(visibility[usize::from(thing.is_visible)]);
                }
            }
        }
    }

    /// Up to two operations, and then one frame.
    fn frame(&mut self) -> Picture {
        (0..self.random.u8(..3)).for_each(|_| self.operate());
        self.stage.after(1)
    }
}

fn play(inputs: Inputs, check: impl Fn(&str, Picture, Picture)) {
    for seed in 0..2 {
        let [mut ours, mut plain] = [true, false].map(|with| Game::new(with, inputs, seed));
        for frame in 0..100 {
            check(
                &format!("seed {seed}, frame {frame}"),
                ours.frame(),
                plain.frame(),
            );
        }
        ours.stage.assert_no_problems();
    }
}

#[test]
fn without_mips_or_repairs_every_frame_is_bevys() {
    play(Inputs::Plain, |when, ours, plain| {
        ours.assert_like(when, 0, &plain)
    });
}

#[test]
fn with_them_no_mesh_is_ever_missing() {
    play(Inputs::Demanding, |when, ours, plain| {
        for cell in 0..CELLS {
            let [ours, plain] = [&ours, &plain].map(|picture| picture.middle(cell) != BLACK);
            assert_eq!(ours, plain, "cell {cell} at {when}");
        }
    });
}
