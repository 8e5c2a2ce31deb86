//! Materials that the plugins have not been told of see the game's own texels.

use bevy::{
    pbr::{ExtendedMaterial, MaterialExtension},
    render::render_resource::{AsBindGroup, TextureFormat},
};

use crate::{
    harness::*,
    live_textures::{distant, gpu_textures, paint},
};

#[derive(Asset, AsBindGroup, Clone, Default, Reflect)]
pub struct Unregistered {}

impl MaterialExtension for Unregistered {}

pub type Unknown = ExtendedMaterial<StandardMaterial, Unregistered>;

pub fn unknown(base: StandardMaterial) -> Unknown {
    Unknown {
        base,
        extension: default(),
    }
}

fn stage(columns: u32) -> Stage {
    let mut stage = Stage::with(columns, 1, default(), |app| {
        app.add_plugins(MaterialPlugin::<Unknown>::default());
    });
    stage.camera();
    stage
}

#[test]
fn an_unknown_material_follows_the_file_and_the_brush() {
    for unknown_first in [true, false] {
        let mut stage = stage(3);
        stage.png("a.png", 16, 16, |_, _| RED);
        let image = stage.load("a.png");
        stage.show(0, unknown(distant(&image)));
        if unknown_first {
            stage.shot();
        }
        stage.show(1, distant(&image));
        stage.shot();
        stage.show(2, unknown(distant(&image)));
        stage.shot().assert_all("before", 0, RED);
        assert_eq!(
            gpu_textures(&mut stage, &image),
            1,
            "the chain is in its own texture"
        );
        stage.png("a.png", 16, 16, |_, _| BLUE);
        stage.reload("a.png").assert_all("saved again", 0, BLUE);
        for color in [GREEN, WHITE, RED] {
            paint(&mut stage, &image, &color);
            stage.after(1).assert_all("painted", 0, color);
        }
    }
}

#[test]
fn mips_that_an_unknown_material_has_bound_are_kept_up() {
    let mut stage = stage(2);
    let image = stage.add(image_of(8, 8, TextureFormat::Rgba8UnormSrgb, |_, _| {
        RED.into()
    }));
    stage.shot();
    let (id, passing) = (image.id(), stage.add(standard(&image)));
    stage.samplers(move |samplers| samplers.set_mipmaps(id, MipmapOptions::GENERATE));
    stage.shot();
    stage.show(0, unknown(standard(&image)));
    stage.show(1, unknown(distant(&image)));
    stage.shot();
    drop(passing);
    stage.shot();
    for color in [GREEN, BLUE, WHITE] {
        paint(&mut stage, &image, &color);
        assert_eq!(stage.after(1).middle(0), color);
    }
    stage.shot().assert_all("at rest", 0, WHITE);
}

#[test]
fn an_unknown_material_sees_the_colour_under_transparent_texels() {
    let mut stage = stage(2);
    stage.png(
        "a.png",
        4,
        4,
        |x, _| if x == 0 { GREEN } else { [255, 0, 0, 0] },
    );
    let image = stage.load("a.png");
    let blended = StandardMaterial {
        alpha_mode: AlphaMode::Blend,
        ..standard(&image)
    };
    stage.show(0, blended);
    stage.shot();
    stage.show(1, unknown(standard(&image)));
    let picture = stage.shot();
    assert_eq!(picture.within(1, 20, 16), RED);
    assert_eq!(
        picture.within(0, 8, 16)[0],
        0,
        "the blended one has no red fringe"
    );
}
