//! Many meshes that each flash in their own time, beside a `StandardMaterial` for each.

use std::time::Duration;

use bevy::prelude::*;
use bevy_texel::prelude::*;

use crate::{Bench, SMALL, timed};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Tint,
    BlinnPhong,
    Standard,
}

fn flashing(count: usize, way: Way) -> impl FnMut() -> Duration {
    let mut app = crate::app(SMALL, |app| {
        if way != Way::Standard {
            app.add_plugins(TexelPlugins);
        }
    });
    let world = app.world_mut();
    world.spawn((Camera3d::default(), Transform::from_xyz(0.0, 0.0, 300.0)));
    let quad = Mesh3d(world.add_asset(Rectangle::default()));
    let mut shared: Option<Handle<BlinnPhongMaterial>> = None;
    for index in 0..count {
        let place = Transform::from_xyz((index % 100) as f32, (index / 100) as f32, 0.0);
        let mesh = (quad.clone(), place);
        match way {
            Way::Tint => {
                let material = shared.get_or_insert_with(|| world.add_asset(Color::WHITE));
                world.spawn((mesh, MeshMaterial3d(material.clone()), Tint::default()))
            }
            Way::BlinnPhong => {
                let material = world.add_asset::<BlinnPhongMaterial>(Color::WHITE);
                world.spawn((mesh, MeshMaterial3d(material)))
            }
            Way::Standard => {
                let material = world.add_asset::<StandardMaterial>(Color::WHITE);
                world.spawn((mesh, MeshMaterial3d(material)))
            }
        };
    }
    app.settle().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    move || {
        timed(|| {
            let world = app.world_mut();
            let mut color = || LinearRgba::rgb(random.f32(), random.f32(), random.f32());
            match way {
                Way::Tint => (world.query::<&mut Tint>().iter_mut(world))
                    .for_each(|mut tint| *tint = tint.with_flash(color(), 0.5)),
                Way::BlinnPhong => (world
                    .resource_mut::<Assets<BlinnPhongMaterial>>()
                    .iter_mut())
                .for_each(|(_, material)| material.emissive = color().into()),
                Way::Standard => (world.resource_mut::<Assets<StandardMaterial>>().iter_mut())
                    .for_each(|(_, material)| material.emissive = color()),
            }
            app.frame().unwrap();
        })
    }
}

pub fn run(bench: &mut Bench) {
    for (name, way, target) in [
        ("tint", Way::Tint, Some(2.0)),
        ("materials", Way::BlinnPhong, None),
    ] {
        for count in [100, 1000, 10_000] {
            let name = format!("flash/{name}/{count}");
            if bench.wants(&name) {
                bench.compare(
                    &name,
                    target,
                    flashing(count, way),
                    flashing(count, Way::Standard),
                );
            }
        }
    }
}
