//! glTF's min filters decide whether a texture has mips.

use bevy::gltf::Gltf;
use serde_json::json;

use crate::harness::*;

#[test]
fn each_min_filter_means_what_the_specification_says() {
    // NEAREST, LINEAR, the four that name a mipmap filter, and none at all.
    let filters = [
        Some(9728),
        Some(9729),
        Some(9984),
        Some(9985),
        Some(9986),
        Some(9987),
        None,
    ];
    let mut stage = Stage::new(7, 2);
    stage.camera();
    let each = |part: &dyn Fn(usize) -> serde_json::Value| {
        (0..filters.len()).map(part).collect::<Vec<_>>()
    };
    let file = json!({
        "asset": {"version": "2.0"},
        "images": each(&|n| json!({"uri": format!("{n}.png")})),
        "samplers": each(&|n| filters[n].map_or(json!({}), |filter| json!({"minFilter": filter}))),
        "textures": each(&|n| json!({"source": n, "sampler": n})),
        "materials": each(&|n| json!({"pbrMetallicRoughness": {"baseColorTexture": {"index": n}}})),
    });
    // Level 0 is white wherever a pixel's centre falls, and a quarter of it is.
    for n in 0..filters.len() {
        stage.png(&format!("{n}.png"), 256, 256, |x, y| {
            if (x + 2) % 8 >= 4 && (y + 2) % 8 >= 4 {
                WHITE
            } else {
                BLACK
            }
        });
    }
    let _model = stage.file::<Gltf>("model.gltf", &file.to_string());
    stage.until(|stage| !stage.world().resource::<Assets<Gltf>>().is_empty());
    for n in 0..7 {
        let image = stage.load(&format!("{n}.png"));
        stage.show(n, standard(&image));
        stage.show(7 + n, unlit(image));
    }
    let picture = stage.shot();
    for cell in 0..14 {
        let wanted = if cell % 7 < 2 {
            WHITE
        } else {
            grey(encode(0.25))
        };
        picture
            .crop(cell)
            .assert_all(&format!("cell {cell}"), 2, wanted);
    }
    stage.assert_no_problems();
}
