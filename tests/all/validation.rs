//! Images that wgpu would end the game over.

use bevy::render::render_resource::{
    TextureDimension, TextureFormat, TextureViewDescriptor, TextureViewDimension,
};

use crate::harness::*;

fn layered(image: &mut Image, layers: u32) {
    image.texture_descriptor.size.depth_or_array_layers = layers;
    image.data = image.data.as_ref().map(|data| data.repeat(layers as usize));
}

fn view_as_cube(image: &mut Image) {
    image.texture_view_descriptor = Some(TextureViewDescriptor {
        dimension: Some(TextureViewDimension::Cube),
        ..default()
    });
}

#[test]
fn an_unusable_image_is_reported_and_can_be_mended() {
    let damages: [(&str, fn(&mut Image)); 9] = [
        ("no texels", |image| image.texture_descriptor.size.width = 0),
        ("mip levels", |image| {
            image.texture_descriptor.mip_level_count = 4
        }),
        ("too short", |image| {
            image.texture_descriptor.mip_level_count = 2
        }),
        ("too short", |image| image.data = Some(vec![0; 7])),
        ("six square faces", view_as_cube),
        ("257 layers", |image| layered(image, 257)),
        ("not a 2D one", |image| layered(image, 2)),
        ("not a 2D one", |image| {
            layered(image, 6);
            view_as_cube(image);
        }),
        ("2049 layers", |image| {
            layered(image, 2049);
            image.texture_descriptor.dimension = TextureDimension::D3;
        }),
    ];
    let limited = Setup {
        limited: true,
        ..default()
    };
    let mut stage = Stage::with(2, 1, limited, |_| {});
    stage.camera();
    let sound = image_of(4, 4, TextureFormat::Rgba8UnormSrgb, |_, _| GREEN.into());
    let [image, unused] = [(); 2].map(|()| stage.add(sound.clone()));
    stage.show(0, unlit(image.clone()));
    stage.show(1, standard(&image));
    for (cause, damage) in damages {
        stage.change(&image, damage);
        stage.change(&unused, damage);
        let picture = stage.shot();
        stage.assert_problem(cause);
        assert_eq!(
            [picture.middle(0), picture.middle(1)],
            [MAGENTA, WHITE],
            "{cause}"
        );
        for image in [&image, &unused] {
            stage.change(image, |image| *image = sound.clone());
        }
        stage.shot().assert_all(cause, 0, GREEN);
        stage.assert_no_problems();
    }
}

#[test]
fn an_unusable_normal_map_is_left_out_of_a_standard_material() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.sun(Vec3::Z, 0.8);
    let mut array = image_of(4, 4, TextureFormat::Rgba8Unorm, |_, _| {
        vec![255, 128, 128, 255]
    });
    layered(&mut array, 2);
    let quad = Mesh::from(Rectangle::default())
        .with_generated_tangents()
        .unwrap();
    for (cell, normal_map_texture) in (0..).zip([Some(stage.add(array)), None]) {
        let material = stage.add(StandardMaterial {
            normal_map_texture,
            ..default()
        });
        stage.mesh(quad.clone(), material, stage.place(cell));
    }
    let picture = stage.shot();
    assert_ne!(picture.middle(1), BLACK);
    picture
        .crop(0)
        .assert_like("without its map", 0, &picture.crop(1));
}
