//! Each kind of Bevy's light, on the same scene in `StandardMaterial` and converted.

use bevy::{
    camera::{Exposure, RenderTarget, ScalingMode, visibility::VisibilityRange},
    diagnostic::FrameCount,
    light::{
        Atmosphere, AtmosphereEnvironmentMapLight, IrradianceVolume, atmosphere::ScatteringMedium,
    },
    pbr::{AtmosphereSettings, ContactShadows},
    render::render_resource::{
        Extent3d, TextureDimension, TextureFormat, TextureViewDescriptor, TextureViewDimension,
    },
    render::{renderer::RenderDevice, settings::WgpuFeatures},
};

use crate::{extensions::environment, harness::*};

/// A rough ball on the left and a metal one on the right, each filling most of two cells square.
struct Balls {
    stage: Stage,
    camera: Entity,
    meshes: [Entity; 2],
}

impl Balls {
    fn new() -> Self {
        Self::of(Sphere::new(0.9).mesh().uv(96, 64), 0.4)
    }

    fn of(mesh: Mesh, metal_roughness: f32) -> Self {
        let mut stage = Stage::new(4, 2);
        let lens = PerspectiveProjection {
            fov: 0.25,
            ..default()
        };
        let camera = stage.camera_at(Transform::from_xyz(0.0, 0.0, 8.0), lens.into());
        let meshes = [(-1.0, 0.0, 0.9), (1.0, 1.0, metal_roughness)].map(
            |(x, metallic, perceptual_roughness)| {
                let material = stage.add(StandardMaterial {
                    base_color: Color::srgb(0.9, 0.7, 0.5),
                    metallic,
                    perceptual_roughness,
                    ..default()
                });
                stage.mesh(mesh.clone(), material, Transform::from_xyz(x, 0.0, 0.0))
            },
        );
        Self {
            stage,
            camera,
            meshes,
        }
    }

    /// Bevy's noise repeats every 64 frames, so pictures are taken at one point of that cycle.
    fn shot(&mut self) -> Picture {
        self.stage.shot();
        let frame = self.stage.world().resource::<FrameCount>().0 as usize;
        match self.stage.world().get::<ContactShadows>(self.camera) {
            Some(_) => self.stage.after(64 - frame % 64),
            None => self.stage.picture(),
        }
    }

    /// The pixels of each half that a mesh covers.
    fn covered(&mut self) -> [Vec<UVec2>; 2] {
        let white = self.stage.add(glowing(Color::WHITE));
        for mesh in self.meshes {
            let overrides = [("ball".into(), white.clone())].into();
            self.stage.entity(mesh).insert((
                Name::new("ball"),
                ConvertToBlinnPhong {
                    overrides,
                    ..default()
                },
            ));
        }
        let picture = self.stage.shot();
        for mesh in self.meshes {
            self.stage.entity(mesh).remove::<ConvertToBlinnPhong>();
        }
        [0..64, 64..128].map(|columns| {
            let half = columns.flat_map(|x| (0..64).map(move |y| UVec2::new(x, y)));
            half.filter(|at| picture.at(at.x, at.y) == WHITE).collect()
        })
    }

    /// `add_light` must change each side that `matters` names by 30 in 255, and the converted
    /// meshes must then be within 6 of the rough original and 12 of the metal one.
    #[track_caller]
    fn assert_follows(mut self, matters: [bool; 2], add_light: impl FnOnce(&mut Stage, Entity)) {
        let covered = self.covered();
        let without = self.stage.shot();
        add_light(&mut self.stage, self.camera);
        self.stage.frames(8);
        let standard = self.shot();
        let change = covered
            .each_ref()
            .map(|pixels| standard.mean_difference(&without, pixels));
        assert!(
            (0..2).all(|side| change[side] >= 30.0 || !matters[side]),
            "the light changes too little: {change:?}"
        );
        for shading in [Shading::Phong, Shading::Gouraud, Shading::Flat] {
            self.stage
                .insert_resource(ConvertAllToBlinnPhong(ConvertToBlinnPhong {
                    shading,
                    ..default()
                }));
            let converted = self.shot();
            assert_eq!(
                crate::convert::drawn_as::<BlinnPhongMaterial>(&self.stage).len(),
                self.stage.count::<Mesh3d>()
            );
            let [rough, metal] = covered
                .each_ref()
                .map(|pixels| converted.mean_difference(&standard, pixels));
            assert!(
                rough <= 6.0 && metal <= 12.0,
                "{shading:?} is off by {rough} and {metal}"
            );
        }
        self.stage.assert_no_problems();
    }
}

/// A sky with another colour on each face.
fn coloured_cube(stage: &mut Stage) -> Handle<Image> {
    let faces = [RED, GREEN, WHITE, grey(60), BLUE, [255, 200, 0, 255]];
    let mut cube = image_of(32, 6 * 32, TextureFormat::Rgba8UnormSrgb, |_, y| {
        faces[y as usize / 32].into()
    });
    cube.reinterpret_stacked_2d_as_array(6).unwrap();
    cube.texture_view_descriptor = Some(TextureViewDescriptor {
        dimension: Some(TextureViewDimension::Cube),
        ..default()
    });
    stage.add(cube)
}

fn coloured_light(stage: &mut Stage) -> EnvironmentMapLight {
    let cube = coloured_cube(stage);
    EnvironmentMapLight {
        diffuse_map: cube.clone(),
        specular_map: cube,
        intensity: 800.0,
        rotation: Quat::from_euler(EulerRot::YXZ, 1.0, 0.4, 0.0),
        ..default()
    }
}

#[test]
fn a_turned_environment_map_on_the_camera_on_webgl2_too() {
    Balls::new().assert_follows([true; 2], |stage, camera| {
        let light = coloured_light(stage);
        stage.entity(camera).insert(light);
    });
}

#[test]
fn a_reflection_probe() {
    let balls = Balls::new();
    // Without binding arrays Bevy ignores probes, and so must the converted meshes.
    let features = balls.stage.world().resource::<RenderDevice>().features();
    balls.assert_follows(
        [features.contains(WgpuFeatures::TEXTURE_BINDING_ARRAY); 2],
        |stage, _| {
            let light = coloured_light(stage);
            stage.spawn((
                LightProbe::default(),
                light,
                Transform::from_scale(Vec3::splat(12.0)),
            ));
        },
    );
}

#[test]
fn a_generated_environment_map_is_blurred_by_shininess() {
    Balls::new().assert_follows([true; 2], |stage, camera| {
        let light = GeneratedEnvironmentMapLight {
            environment_map: coloured_cube(stage),
            intensity: 800.0,
            ..default()
        };
        stage.entity(camera).insert(light);
    });
}

#[test]
fn an_irradiance_volume() {
    // A volume has no light for a metal, which has no diffuse colour.
    Balls::new().assert_follows([true, false], |stage, _| {
        let sides = [RED, GREEN, WHITE, grey(60), BLUE, [255, 200, 0, 255]];
        let size = Extent3d {
            width: 1,
            height: 2,
            depth_or_array_layers: 3,
        };
        let voxels = Image::new(
            size,
            TextureDimension::D3,
            sides.concat(),
            TextureFormat::Rgba8UnormSrgb,
            default(),
        );
        let volume = IrradianceVolume {
            voxels: stage.add(voxels),
            intensity: 800.0,
            ..default()
        };
        stage.spawn((volume, Transform::from_scale(Vec3::splat(12.0))));
    });
}

fn add_atmosphere(stage: &mut Stage, camera: Entity) {
    let medium = stage.add(ScatteringMedium::earth(16, 16));
    stage.spawn(Atmosphere::earth(medium));
    let settings = AtmosphereSettings {
        transmittance_lut_size: UVec2::new(64, 32),
        multiscattering_lut_size: UVec2::splat(4),
        sky_view_lut_size: UVec2::new(32, 16),
        aerial_view_lut_size: UVec3::splat(4),
        ..default()
    };
    stage.entity(camera).insert(settings);
}

fn sun_at(stage: &mut Stage, degrees: f32, brightness: f32) {
    stage.sun(
        Quat::from_rotation_x(-degrees.to_radians()) * Vec3::Z,
        brightness,
    );
}

#[test]
#[ignore = "Bevy's atmosphere crashes Mesa 22, with or without the plugins"]
fn the_atmosphere_reddens_a_low_sun_and_hides_one_that_has_set() {
    for degrees in [2.0, -10.0] {
        let mut balls = Balls::of(Sphere::new(0.9).mesh().uv(96, 64), 0.8);
        sun_at(&mut balls.stage, degrees, 1.0);
        balls.assert_follows([true; 2], add_atmosphere);
    }
}

#[test]
#[ignore = "Bevy's atmosphere crashes Mesa 22, with or without the plugins"]
fn the_atmospheres_own_environment_map() {
    Balls::new().assert_follows([true; 2], |stage, camera| {
        add_atmosphere(stage, camera);
        // From behind, so that the sky alone lights what is seen.
        sun_at(stage, 150.0, 1.0);
        let sky = AtmosphereEnvironmentMapLight {
            size: UVec2::splat(32),
            intensity: 20.0,
            ..default()
        };
        stage.entity(camera).insert((sky, Exposure::default()));
    });
}

#[test]
#[ignore = "Bevy's atmosphere crashes Mesa 22, with or without the plugins"]
fn a_mirror_shows_the_atmosphere_in_place_of_its_own_sky() {
    let mut stage = Stage::new(2, 2);
    let camera = stage.camera_at(Transform::from_xyz(0.0, 2.0, 0.0), default());
    add_atmosphere(&mut stage, camera);
    sun_at(&mut stage, 40.0, 1.5);
    let water = stage.add(WaterMaterial {
        deep: Some(Color::BLACK),
        specular: Color::BLACK,
        sky: Color::WHITE,
        mirror: Some(default()),
        ..default()
    });
    stage.mesh(Plane3d::new(Vec3::Y, Vec2::splat(500.0)), water, default());
    let picture = stage.shot();
    // These rows are 8.5 pixels over and under the horizon.
    let slope = 8.5 / 32.0 * std::f32::consts::FRAC_PI_8.tan();
    let fresnel = 0.02 + 0.98 * (1.0 - slope.atan().sin()).powi(5);
    let sky = Vec3::from_slice(&picture.at(32, 23).map(decode));
    assert!(sky.z > 0.05);
    assert_near(picture.at(32, 40), pixel(sky * fresnel), 6);
}

#[test]
fn contact_shadows() {
    let mut balls = Balls::of(Rectangle::new(1.8, 1.8).into(), 0.8);
    let sun = balls.stage.sun(Vec3::new(0.0, 1.0, 1.0), 1.0);
    // Slats in front, each of which shades the gap below it.
    let black = balls.stage.add(StandardMaterial {
        unlit: true,
        ..Color::BLACK.into()
    });
    for row in -2..=2 {
        balls.stage.mesh(
            Rectangle::new(4.0, 0.2),
            black.clone(),
            Transform::from_xyz(0.0, row as f32 * 0.4, 0.2),
        );
    }
    balls.assert_follows([true; 2], |stage, camera| {
        stage
            .entity(sun)
            .get_mut::<DirectionalLight>()
            .unwrap()
            .contact_shadows_enabled = true;
        stage.entity(camera).insert(ContactShadows {
            linear_steps: 32,
            thickness: 0.1,
            length: 0.5,
        });
    });
}

#[test]
fn a_lights_radius_on_webgl2_too() {
    let plate = Plane3d::new(Vec3::Z, Vec2::splat(0.9))
        .mesh()
        .subdivisions(63);
    let mut balls = Balls::of(plate.into(), 0.2);
    let light = PointLight {
        intensity: 6e4,
        range: 100.0,
        ..default()
    };
    let lamp = balls
        .stage
        .spawn((light, Transform::from_xyz(1.4, 0.0, 3.0)));
    // The radius changes highlights alone.
    balls.assert_follows([false, true], |stage, _| {
        stage.entity(lamp).get_mut::<PointLight>().unwrap().radius = 1.2;
    });
}

#[test]
fn a_lights_visibility_range() {
    let mut balls = Balls::of(Sphere::new(0.9).mesh().uv(96, 64), 0.8);
    let light = PointLight {
        intensity: 8e5,
        range: 100.0,
        ..default()
    };
    let lamp = balls
        .stage
        .spawn((light, Transform::from_xyz(0.0, 0.0, 5.0)));
    balls.assert_follows([true; 2], |stage, _| {
        stage.entity(lamp).insert(VisibilityRange::abrupt(0.0, 1.0));
    });
}

#[test]
fn glass_tints_what_is_behind_it_and_a_metal_lets_nothing_through_on_webgl2_too() {
    let mut stage = Stage::new(2, 1);
    let camera = stage.camera();
    let white = stage.add(glowing(Color::WHITE));
    stage.mesh(
        Rectangle::new(2.0, 1.0),
        white,
        Transform::from_xyz(0.0, 0.0, -1.0),
    );
    for (cell, metallic) in [(0, 0.0), (1, 1.0)] {
        stage.show(
            cell,
            StandardMaterial {
                base_color: Color::srgb(1.0, 0.0, 0.0),
                specular_transmission: 1.0,
                perceptual_roughness: 0.0,
                metallic,
                ..default()
            },
        );
    }
    let in_bevy = stage.shot();
    stage.insert_resource(ConvertAllToBlinnPhong::default());
    stage
        .shot()
        .assert_like("the camera keeps no copy", 1, &in_bevy);
    stage
        .entity(camera)
        .insert(bevy::pbr::ScreenSpaceTransmission::default());
    let picture = stage.shot();
    assert!(crate::convert::drawn_as::<StandardMaterial>(&stage).is_empty());
    // Glass mirrors 4% of the light that meets it head on.
    assert_near(picture.middle(0), pixel(Vec3::X * 0.96), 1);
    assert_near(picture.middle(1), BLACK, 1);
}

#[test]
fn water_mirrors_the_environment_and_is_lit_by_it_on_webgl2_too() {
    let mut stage = Stage::new(2, 1);
    let camera = stage.camera();
    let light = EnvironmentMapLight {
        intensity: 0.5 * LUX / std::f32::consts::PI,
        ..environment(&mut stage, GREEN)
    };
    stage.entity(camera).insert(light);
    for (cell, color) in [(0, Color::BLACK), (1, Color::WHITE)] {
        stage.show(
            cell,
            WaterMaterial {
                shallow: Some(color),
                deep: Some(color),
                ..default()
            },
        );
    }
    // Seen head on, water mirrors 2%.
    let picture = stage.shot();
    assert_near(picture.middle(0), pixel(Vec3::Y * 0.5 * 0.02), 1);
    assert_near(picture.middle(1), pixel(Vec3::Y * 0.5), 1);
}

#[test]
fn under_gouraud_two_shadowed_lamps_both_light_on_webgl2_too() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    let material = stage.add(BlinnPhongMaterial {
        shading: Shading::Gouraud,
        ..matte()
    });
    stage.mesh(
        Plane3d::new(Vec3::Z, Vec2::new(1.0, 0.5))
            .mesh()
            .subdivisions(31),
        material,
        default(),
    );
    stage.insert_resource(bevy::light::PointLightShadowMap { size: 64 });
    for (x, color) in [(-0.5, LinearRgba::RED), (0.5, LinearRgba::GREEN)] {
        let intensity = 0.5 * 4.0 * std::f32::consts::PI * LUX;
        let lamp = PointLight {
            color: color.into(),
            intensity,
            range: 100.0,
            shadow_maps_enabled: true,
            ..default()
        };
        stage.spawn((lamp, Transform::from_xyz(x, 0.0, 1.0)));
    }
    // Each is 1 above one cell, and at 45° and √2 from the other.
    let (picture, slanted) = (stage.shot(), 0.25 * 0.5_f32.sqrt());
    assert_near(picture.middle(0), pixel(Vec3::new(0.5, slanted, 0.0)), 3);
    assert_near(picture.middle(1), pixel(Vec3::new(slanted, 0.5, 0.0)), 3);
}

#[test]
fn a_render_target_of_six_faces_is_reflected_in_the_same_frame_on_webgl2_too() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    let target = stage.add(Image::new_target_texture(
        8,
        48,
        TextureFormat::Rgba8UnormSrgb,
        None,
    ));
    let lens = OrthographicProjection {
        scaling_mode: ScalingMode::Fixed {
            width: 1.0,
            height: 6.0,
        },
        ..OrthographicProjection::default_3d()
    };
    let painter = stage.camera_at(Transform::from_xyz(100.0, 0.0, 10.0), lens.into());
    stage.entity(painter).insert((
        RenderTarget::from(target.clone()),
        Camera {
            order: -1,
            ..default()
        },
    ));
    // Only the last face, which a surface that faces the camera mirrors, is not black.
    let paint = stage.add(glowing(Color::srgb(0.0, 1.0, 0.0)));
    stage.mesh(
        Rectangle::default(),
        paint.clone(),
        Transform::from_xyz(100.0, -2.5, 0.0),
    );
    stage.show(
        0,
        BlinnPhongMaterial {
            reflection_map: Some(target.into()),
            ..default()
        },
    );
    assert_eq!(stage.shot().middle(0), GREEN);
    stage.change(&paint, |paint| paint.diffuse = Color::srgb(0.0, 0.0, 1.0));
    assert_eq!(stage.after(1).middle(0), BLUE);
    stage.assert_no_problems();
}
