//! The terrain scene, which the tests and benchmarks draw too.

mod land;
mod props;

use std::f32::consts::TAU;

use bevy::{
    ecs::system::SystemParam,
    light::{CascadeShadowConfigBuilder, NotShadowCaster, NotShadowReceiver},
    prelude::*,
};
use bevy_texel::{cli::Orbit, prelude::*};
use fastrand::Rng;

const HAZE: Color = Color::srgb_u8(0xc4, 0xda, 0xf0);
/// Matches the glow in the sky's textures.
const TO_SUN: Vec3 = Vec3::new(-0.9, 0.37, 0.1);
/// Where the sign and the three balls stand; nothing is scattered there.
const CLEARING: Vec2 = Vec2::new(5.0, 13.0);

/// Spawns the scene, with its camera here.
#[derive(Resource, Clone)]
pub struct Terrain {
    pub orbit: Orbit,
}

impl Default for Terrain {
    fn default() -> Self {
        let target = Vec3::new(2.0, 4.0, 10.0);
        Self {
            orbit: Orbit {
                target,
                distance: 30.0,
                yaw: -0.5,
                pitch: 0.17,
                reach: 120.0,
            },
        }
    }
}

impl Plugin for Terrain {
    fn build(&self, app: &mut App) {
        app.insert_resource(self.clone())
            .insert_resource(ClearColor(HAZE))
            .insert_resource(GlobalAmbientLight {
                color: Color::srgb(0.78, 0.87, 1.0),
                brightness: 1500.0,
                ..default()
            })
            .add_systems(Startup, (stage, landscape, scatter, clearing).chain())
            .add_systems(Update, float);
    }
}

#[derive(SystemParam)]
struct Builder<'w, 's> {
    commands: Commands<'w, 's>,
    assets: Res<'w, AssetServer>,
    meshes: ResMut<'w, Assets<Mesh>>,
}

impl Builder<'_, '_> {
    fn put(&mut self, mesh: &Handle<Mesh>, material: &str, place: Transform) -> EntityCommands<'_> {
        let material = self
            .assets
            .load::<BlinnPhongMaterial>(format!("materials/{material}.blinn_phong.ron"));
        self.commands
            .spawn((Mesh3d(mesh.clone()), MeshMaterial3d(material), place))
    }

    fn put_new(
        &mut self,
        mesh: impl Into<Mesh>,
        material: &str,
        place: Transform,
    ) -> EntityCommands<'_> {
        let mesh = self.meshes.add(mesh);
        self.put(&mesh, material, place)
    }
}

fn on_ground(at: Vec2, lift: f32) -> Transform {
    Transform::from_xyz(at.x, land::height(at) + lift, at.y)
}

fn stage(terrain: Res<Terrain>, assets: Res<AssetServer>, mut commands: Commands) {
    commands.insert_resource(ActiveTextureRules(assets.load("game.textures.ron")));
    commands.insert_resource(ActiveQualityTiers(assets.load("game.quality.ron")));
    let haze = DistanceFog {
        color: HAZE,
        falloff: FogFalloff::ExponentialSquared { density: 0.0022 },
        ..default()
    };
    let lens = PerspectiveProjection {
        far: 3000.0,
        ..default()
    };
    commands.spawn((
        Camera3d::default(),
        Projection::from(lens),
        terrain.orbit,
        terrain.orbit.transform(),
        haze,
    ));
    let sun = DirectionalLight {
        color: Color::srgb(1.0, 0.92, 0.78),
        illuminance: 7500.0,
        shadow_maps_enabled: true,
        ..default()
    };
    let cascades = CascadeShadowConfigBuilder {
        // WebGL2 has one cascade.
        num_cascades: if cfg!(target_family = "wasm") { 1 } else { 2 },
        first_cascade_far_bound: 55.0,
        maximum_distance: 190.0,
        ..default()
    };
    commands.spawn((
        sun,
        cascades.build(),
        Transform::default().looking_to(-TO_SUN, Vec3::Y),
    ));
}

fn landscape(mut builder: Builder) {
    builder
        .put_new(land::ground(), "grass", default())
        .insert(Name::new("ground"));
    builder
        .put_new(land::sky(), "sky", default())
        .insert((NotShadowCaster, NotShadowReceiver));
    let lake = builder.meshes.add(
        Plane3d::new(Vec3::Y, Vec2::splat(80.0))
            .mesh()
            .subdivisions(79),
    );
    let water = builder
        .assets
        .load::<WaterMaterial>("materials/lake.water.ron");
    builder
        .commands
        .spawn((Mesh3d(lake), MeshMaterial3d(water)));
}

fn scatter(mut builder: Builder) {
    let random = &mut Rng::with_seed(11);
    let rocks = [(); 3].map(|()| builder.meshes.add(props::rock(random)));
    let crowns = [(); 2].map(|()| builder.meshes.add(props::crown(random)));
    let (trunk, tuft) = (
        builder.meshes.add(props::trunk()),
        builder.meshes.add(props::tuft()),
    );
    // Places within `reach` that suit, each with a turn and a number from 0 to 1.
    let mut places = |count: usize, reach: f32, suits: &dyn Fn(Vec2, f32) -> bool| {
        let tries = std::iter::repeat_with(|| {
            let at = Vec2::from_angle(random.f32() * TAU) * reach * random.f32().powf(0.7);
            (at, Quat::from_rotation_y(random.f32() * TAU), random.f32())
        });
        let good =
            tries.filter(|(at, ..)| at.distance(CLEARING) > 6.5 && suits(*at, land::height(*at)));
        good.take(count).collect::<Vec<_>>().into_iter().enumerate()
    };

    let wooded = |at: Vec2, height: f32| {
        let blocks_the_view = at.distance(Vec2::new(-8.0, 28.0)) < 24.0;
        height > 1.8
            && land::normal(at).y > 0.78
            && land::swell(at, 60.0) > 0.05
            && !blocks_the_view
    };
    for (index, (at, turn, size)) in places(150, 170.0, &wooded) {
        let place = on_ground(at, 0.0)
            .with_rotation(turn)
            .with_scale(Vec3::splat(0.75 + 0.55 * size));
        builder.put(&trunk, "bark", place);
        builder.put(
            &crowns[index % 2],
            if index % 5 == 0 {
                "leaves_autumn"
            } else {
                "leaves"
            },
            place,
        );
    }
    for (index, (at, turn, size)) in places(46, 52.0, &|at, height| {
        (-0.7..4.0).contains(&height) && land::swell(at, 22.0) > 0.1
    }) {
        let size = 0.6 + 2.2 * size.powi(3);
        let place = on_ground(at, size * 0.1)
            .with_rotation(turn)
            .with_scale(Vec3::new(1.25, 0.85, 1.0) * size);
        builder.put(&rocks[index % 3], ["rock", "rock_bump"][index % 2], place);
    }
    for (_, (at, turn, size)) in places(240, 48.0, &|at, height| {
        (-0.15..1.6).contains(&height) && land::swell(at, 11.0) > 0.25
    }) {
        builder.put(
            &tuft,
            "reeds",
            on_ground(at, -0.1)
                .with_rotation(turn)
                .with_scale(Vec3::splat(0.9 + size)),
        );
    }
}

fn clearing(mut builder: Builder) {
    let facing = Quat::from_rotation_y(-0.45);
    let plinth = builder.meshes.add(props::plinth());
    let ball = builder.meshes.add(
        Sphere::new(1.05)
            .mesh()
            .ico(2)
            .expect("2 subdivisions are few"),
    );
    for (step, material) in [
        (-1.0, "ball_flat"),
        (0.0, "ball_gouraud"),
        (1.0, "ball_phong"),
    ] {
        let at = CLEARING + Vec2::new(2.0, -1.0) + (facing * Vec3::X).xz() * step * 3.1;
        builder.put(&plinth, "rock", on_ground(at, 2.1).with_rotation(facing));
        builder.put(&ball, material, on_ground(at, 3.1));
    }

    let sign =
        on_ground(CLEARING + Vec2::new(1.5, 6.0), 2.5).with_rotation(Quat::from_rotation_y(-0.55));
    builder.put_new(Cuboid::new(2.8, 2.1, 0.16), "bark", sign);
    builder.put_new(
        Rectangle::new(2.7, 2.0),
        "sign",
        sign * Transform::from_xyz(0.0, 0.0, 0.09),
    );
    builder.put_new(
        Cuboid::new(0.28, 4.4, 0.24),
        "bark",
        sign * Transform::from_xyz(0.0, -1.0, -0.2),
    );

    builder
        .put_new(
            Cuboid::from_length(1.9),
            "crate",
            Transform::from_xyz(-6.5, 0.0, 11.0),
        )
        .insert(Floats);
}

#[derive(Component)]
struct Floats;

fn float(
    mut things: Query<&mut Transform, With<Floats>>,
    lake: Single<&MeshMaterial3d<WaterMaterial>>,
    materials: Res<Assets<WaterMaterial>>,
    time: Res<Time<Virtual>>,
) {
    let Some(water) = materials.get(*lake) else {
        return;
    };
    for mut thing in &mut things {
        let at = thing.translation.xz();
        thing.translation.y = water.height_at(at, &time) + 0.25;
        let tilt = Quat::from_rotation_arc(Vec3::Y, *water.normal_at(at, &time));
        thing.rotation = tilt * Quat::from_euler(EulerRot::YXZ, 0.35, 0.08, 0.0);
    }
}
