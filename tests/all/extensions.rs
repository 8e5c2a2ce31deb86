//! `ExtendedMaterial` on this crate's materials.

use bevy::{
    asset::uuid_handle,
    core_pipeline::prepass::{DepthPrepass, MotionVectorPrepass, NormalPrepass},
    pbr::{ExtendedMaterial, MaterialExtension},
    render::render_resource::{AsBindGroup, TextureFormat},
    shader::ShaderRef,
};

use crate::{harness::*, shadows::shadow_sun};

const SHADER: Handle<Shader> = uuid_handle!("0c7d1b52-64a1-4c1e-8f3a-5d2e9b7a4c01");

/// Declares an extension with one value and one map, which uses `SHADER` in every pass.
macro_rules! extension {
    ($(#[$meta:meta])* $name:ident) => {
        #[derive(Asset, AsBindGroup, Clone, Default, Reflect)]
        #[data(50, Vec4, binding_array(101))]
        $(#[$meta])*
        struct $name {
            value: Vec4,
            #[texture(51)]
            #[sampler(52)]
            map: Option<Handle<Image>>,
        }

        impl From<&$name> for Vec4 {
            fn from(extension: &$name) -> Self {
                extension.value
            }
        }

        impl From<(Vec4, Option<Handle<Image>>)> for $name {
            fn from((value, map): (Vec4, Option<Handle<Image>>)) -> Self {
                Self { value, map }
            }
        }

        impl MaterialExtension for $name {
            fn vertex_shader() -> ShaderRef {
                SHADER.into()
            }
            fn fragment_shader() -> ShaderRef {
                SHADER.into()
            }
            fn prepass_vertex_shader() -> ShaderRef {
                SHADER.into()
            }
            fn prepass_fragment_shader() -> ShaderRef {
                SHADER.into()
            }
        }
    };
}
extension!(Bound);
extension!(
    #[bindless(index_table(range(50..53), binding(100)))]
    Bindless
);

trait Extension:
    MaterialExtension<Data = ()>
    + Reflect
    + FromReflect
    + bevy::reflect::Typed
    + bevy::reflect::GetTypeRegistration
    + From<(Vec4, Option<Handle<Image>>)>
{
}
impl Extension for Bound {}
impl Extension for Bindless {}

const IMPORTS: &str = "
import bevy_render::bindless::{bindless_samplers_filtering, bindless_textures_2d};
import bevy_texel::{mesh, mesh::Vertex, output::Output};";

const BINDINGS: &str = "
@if(BINDLESS) {
    @group(constants::MATERIAL_BIND_GROUP) @binding(100) var<storage> table: array<array<u32, 3>>;
    @group(constants::MATERIAL_BIND_GROUP) @binding(101) var<storage> values: array<vec4<f32>>;
    fn value(instance: vec4<u32>) -> vec4<f32> { return values[table[mesh::material_slot(instance)][0]]; }
    fn texel(instance: vec4<u32>, uv: vec2<f32>) -> vec4<f32> {
        let row = table[mesh::material_slot(instance)];
        return textureSample(bindless_textures_2d[row[1]], bindless_samplers_filtering[row[2]], uv);
    }
} @else {
    @group(constants::MATERIAL_BIND_GROUP) @binding(50) var<uniform> own: vec4<f32>;
    @group(constants::MATERIAL_BIND_GROUP) @binding(51) var map: texture_2d<f32>;
    @group(constants::MATERIAL_BIND_GROUP) @binding(52) var map_sampler: sampler;
    fn value(instance: vec4<u32>) -> vec4<f32> { return own; }
    fn texel(instance: vec4<u32>, uv: vec2<f32>) -> vec4<f32> { return textureSample(map, map_sampler, uv); }
}
";

/// Moves each vertex by the value's xyz and by w along its normal, and multiplies by the map.
const ON_BLINN_PHONG: &str = "
import bevy_texel::{blinn_phong, blinn_phong::Varyings};
@vertex fn vertex(in: Vertex) -> Varyings {
    var placed = blinn_phong::place(in, in.instance_index, in.index);
    placed.position += value(placed.instance).xyz + placed.normal * value(placed.instance).w;
    return blinn_phong::project(placed);
}
@fragment fn fragment(in: Varyings, @builtin(front_facing) is_front: bool) -> Output {
    var inputs = blinn_phong::read_inputs(blinn_phong::surface_point(in, is_front));
    inputs.color *= texel(in.instance, in.uvs.xy);
    return blinn_phong::finish(in, inputs, blinn_phong::apply_lighting(in, inputs));
}";

/// Multiplies the lit colour by the value.
const ON_WATER: &str = "
import bevy_texel::{water, water::Varyings};
@vertex fn vertex(in: Vertex) -> Varyings {
    return water::project(water::place(in, in.instance_index, in.index));
}
@fragment fn fragment(in: Varyings) -> Output {
    let inputs = water::read_inputs(in);
    return water::finish(in, inputs, water::apply_lighting(in, inputs) * value(in.instance));
}";

type Extended<E> = ExtendedMaterial<BlinnPhongMaterial, E>;

fn set_shader(app: &mut App, source: &str) {
    let shader = Shader::from_wesl(format!("{IMPORTS}{source}{BINDINGS}"), "extension.wesl");
    let mut shaders = app.world_mut().resource_mut::<Assets<Shader>>();
    shaders.insert(&SHADER, shader).unwrap();
}

fn stage_for<E: Extension>(columns: u32, rows: u32, setup: Setup, source: &str) -> Stage {
    Stage::with(columns, rows, setup, |app| {
        app.add_plugins(MaterialPlugin::<Extended<E>>::default())
            .register_texel_material::<Extended<E>>();
        set_shader(app, source);
    })
}

fn extended<E: Extension>(base: BlinnPhongMaterial, value: Vec4) -> Extended<E> {
    ExtendedMaterial {
        base,
        extension: (value, None).into(),
    }
}

fn keeps_all_of_its_base<E: Extension>() {
    let mut stage = stage_for::<E>(3, 2, default(), ON_BLINN_PHONG);
    stage.camera();
    stage.sun(Vec3::new(0.5, 0.3, 1.0), 0.9);
    stage.png("a.png", 4, 4, |x, y| {
        [RED, GREEN, WHITE][(x + y) as usize % 3]
    });
    stage.png("n.png", 2, 2, |x, _| [60 + 130 * x as u8, 128, 230, 255]);
    let preset = stage.file::<SamplerPreset>(
        "a.sampler.ron",
        r#"(extends: "bicubic", address: MirrorOnce)"#,
    );
    let ball = Sphere::new(0.45).mesh().ico(1).unwrap();
    for (column, shading) in (0..).zip([Shading::Flat, Shading::Gouraud, Shading::Phong]) {
        let base = BlinnPhongMaterial {
            shading,
            diffuse_map: Some(TextureMap::from(stage.load("a.png")).with_sampler(preset.clone())),
            normal_map: Some(stage.load("n.png").into()),
            uv: UvTransform {
                scroll: Vec2::new(-0.1, 0.0),
                ..default()
            },
            ..default()
        };
        let (plain, extended) = (
            stage.add(base.clone()),
            stage.add(extended::<E>(base, Vec4::ZERO)),
        );
        let places = [column, column + 3].map(|cell| stage.place(cell));
        stage.mesh(ball.clone(), plain, places[0]);
        stage.mesh(ball.clone(), extended, places[1]);
    }
    let mut before = None;
    let changes: [fn(&mut Stage); 4] = [
        |_| {},
        |stage| {
            stage
                .world_mut()
                .resource_mut::<Time<Virtual>>()
                .advance_by(std::time::Duration::from_secs(3))
        },
        |stage| drop(stage.edit("a.sampler.ron", r#"(extends: "nearest")"#)),
        |stage| stage.world_mut().insert_resource(Quality::new("low")),
    ];
    for (step, change) in changes.into_iter().enumerate() {
        change(&mut stage);
        let picture = stage.shot();
        for column in 0..3 {
            let unlike = picture
                .crop(column)
                .share_unlike(&picture.crop(column + 3), 1);
            assert!(unlike < 0.005, "step {step}, column {column}: {unlike}");
        }
        let phong = picture.crop(5);
        assert!(
            before
                .replace(phong.clone())
                .is_none_or(|before| phong.share_unlike(&before, 8) > 0.05),
            "step {step}"
        );
    }
    stage.assert_no_problems();
}

#[test]
fn presets_scrolling_shading_and_tiers_stay_on_webgl2_too() {
    keeps_all_of_its_base::<Bound>();
}

#[test]
fn presets_scrolling_shading_and_tiers_stay_under_a_bindless_one() {
    keeps_all_of_its_base::<Bindless>();
}

fn moves_shadows_and_prepasses<E: Extension>() {
    let mut stage = stage_for::<E>(
        4,
        1,
        Setup {
            motion_vectors: true,
            ..default()
        },
        ON_BLINN_PHONG,
    );
    let camera = stage.camera();
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 1.0), 512);
    let wall = stage.add(matte());
    stage.mesh(Rectangle::new(4.0, 1.0), wall, default());
    // From cell 1 it moves to cell 3, and to 2 above the wall, so its shadow falls on cell 1.
    let moved = stage.add(extended::<E>(
        glowing(Color::srgb(0.0, 1.0, 0.0)),
        Vec4::new(2.0, 0.0, 0.0, 1.5),
    ));
    let place = stage.place(1);
    stage.mesh(
        Rectangle::new(1.0, 1.0),
        moved,
        place.with_translation(place.translation + Vec3::Z * 0.5),
    );
    for with_prepasses in [false, true] {
        if with_prepasses {
            stage
                .entity(camera)
                .insert((DepthPrepass, NormalPrepass, MotionVectorPrepass));
        }
        let picture = stage.shot();
        for (cell, color) in (0..).zip([WHITE, BLACK, WHITE, GREEN]) {
            assert_near(picture.middle(cell), color, 2);
        }
    }
}

#[test]
fn a_moved_vertex_moves_the_shadow_and_the_prepass_on_webgl2_too() {
    moves_shadows_and_prepasses::<Bound>();
}

#[test]
fn a_bindless_one_moves_the_shadow_and_the_prepass() {
    moves_shadows_and_prepasses::<Bindless>();
}

#[test]
fn the_maps_of_an_extension_follow_rules() {
    let setup = Setup {
        pipelined: true,
        async_pipelines: true,
        ..default()
    };
    let mut stage = stage_for::<Bindless>(1, 1, setup, ON_BLINN_PHONG);
    stage.camera();
    stage.png("a.png", 2, 1, |x, _| [RED, BLUE][x as usize]);
    stage.png("white.png", 1, 1, |_, _| WHITE);
    let material = ExtendedMaterial {
        base: unlit(stage.load("white.png")),
        extension: Bindless::from((Vec4::ZERO, Some(stage.load("a.png")))),
    };
    stage.show(0, material);
    assert!(stage.shot().within(0, 14, 16)[2] > 100);
    let rules = stage.file(
        "a.textures.ron",
        r#"(rules: [(path: "a.png", sampler: "nearest")])"#,
    );
    stage.insert_resource(ActiveTextureRules(rules));
    assert_eq!(stage.shot().within(0, 14, 16), RED);
}

#[test]
fn water_can_be_the_base() {
    type Murky = ExtendedMaterial<WaterMaterial, Bindless>;
    let mut stage = Stage::with(3, 1, default(), |app| {
        app.register_texel_format::<Murky>("murky.ron")
            .add_systems(First, count::<AssetEvent<Murky>>);
        set_shader(app, ON_WATER);
    });
    let camera = stage.camera();
    stage.entity(camera).insert(DepthPrepass);
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 1.0), 256);
    let wall = stage.add(matte());
    stage.mesh(
        Rectangle::new(3.0, 1.0),
        wall,
        Transform::from_xyz(0.0, 0.0, -1.0),
    );
    let text = r##"(shallow: "#ffffff", deep: "#ffffff", fresnel: 0, specular: "#000000", value: (1, 0.25, 0, 1))"##;
    let murky = stage.file::<Murky>("a.murky.ron", text);
    let quad = stage.cell(2, murky.clone());
    let picture = stage.shot();
    assert_near(picture.middle(2), pixel(Vec3::new(1.0, 0.25, 0.0)), 2);
    // Bevy would take the shadow switch from the extension, which leaves it on.
    assert_near(picture.middle(1), WHITE, 2);

    stage.edit("a.murky.ron", "(waves: [(height: 2)])");
    let bounds = stage.world().get::<bevy::camera::primitives::Aabb>(quad);
    assert_eq!(bounds.unwrap().half_extents.y, 2.5);
}

#[test]
fn terrain_can_be_the_base() {
    type Scorched = ExtendedMaterial<TerrainMaterial, Bindless>;
    let mut stage = Stage::with(1, 1, default(), |app| {
        app.register_texel_format::<Scorched>("scorched.ron");
        set_shader(app, &ON_WATER.replace("water", "terrain"));
    });
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    stage.png("a.png", 1, 1, |_, _| [255, 255, 0, 255]);
    let text =
        r##"(layers: [(diffuse_map: "a.png")], specular: "#000000", value: (0.5, 0.25, 1, 1))"##;
    let scorched = stage.file::<Scorched>("a.scorched.ron", text);
    stage.cell(0, scorched);
    stage
        .shot()
        .assert_all("the product", 1, pixel(Vec3::new(0.5, 0.25, 0.0)));
}

#[derive(Asset, AsBindGroup, Clone, Default, Reflect)]
struct Blended {}

impl MaterialExtension for Blended {
    fn alpha_mode() -> Option<AlphaMode> {
        Some(AlphaMode::Blend)
    }
}

#[test]
fn an_extension_of_an_extension_imposes_its_alpha_mode() {
    type Twice = ExtendedMaterial<Extended<Bound>, Blended>;
    let mut stage = Stage::with(2, 1, default(), |app| {
        app.register_texel_format::<Twice>("twice.ron");
        set_shader(app, ON_BLINN_PHONG);
    });
    stage.camera();
    let twice = stage.file::<Twice>(
        "a.twice.ron",
        "(unlit: true, diffuse: (1, 0, 0, 0.5), value: (1, 0, 0, 0))",
    );
    stage.cell(0, twice);
    let picture = stage.shot();
    assert_eq!(picture.middle(0), BLACK);
    assert_near(picture.middle(1), pixel(Vec3::X * 0.5), 1);
}

#[test]
fn one_that_is_not_registered_is_left_out_without_a_gpu_error() {
    let mut stage = Stage::with(2, 1, default(), |app| {
        app.add_plugins(MaterialPlugin::<Extended<Blended>>::default());
    });
    stage.camera();
    let white = glowing(Color::WHITE);
    stage.show(0, white.clone());
    stage.show(
        1,
        ExtendedMaterial {
            base: white,
            extension: Blended {},
        },
    );
    let picture = stage.shot();
    assert_eq!([0, 1].map(|cell| picture.middle(cell)), [WHITE, BLACK]);
}

const SHOWS_ENVIRONMENT: &str = "
import bevy_pbr::render::mesh_view_bindings as scene;
import bevy_texel::{blinn_phong, blinn_phong::Varyings};
@vertex fn vertex(in: Vertex) -> Varyings {
    return blinn_phong::project(blinn_phong::place(in, in.instance_index, in.index));
}
@fragment fn fragment(in: Varyings, @builtin(front_facing) is_front: bool) -> Output {
    let inputs = blinn_phong::read_inputs(blinn_phong::surface_point(in, is_front));
    var color = vec4(0.0);
    @if(ENVIRONMENT_MAP) {
        @if(MULTIPLE_LIGHT_PROBES_IN_ARRAY)
        color = textureSample(scene::diffuse_environment_maps[0], scene::environment_map_sampler, in.normal);
        @else color = textureSample(scene::diffuse_environment_map, scene::environment_map_sampler, in.normal);
    }
    return blinn_phong::finish(in, inputs, color);
}";

pub fn environment(stage: &mut Stage, color: [u8; 4]) -> EnvironmentMapLight {
    let mut cube = image_of(1, 6, TextureFormat::Rgba8UnormSrgb, |_, _| color.into());
    cube.reinterpret_stacked_2d_as_array(6).unwrap();
    cube.texture_view_descriptor = Some(bevy::render::render_resource::TextureViewDescriptor {
        dimension: Some(bevy::render::render_resource::TextureViewDimension::Cube),
        ..default()
    });
    let cube = stage.add(cube);
    EnvironmentMapLight {
        diffuse_map: cube.clone(),
        specular_map: cube,
        ..default()
    }
}

#[test]
fn a_shader_can_read_bevys_environment_map_with_four_groups_or_five_and_on_webgl2() {
    for limited in [false, true] {
        let mut stage = stage_for::<Bound>(
            1,
            1,
            Setup {
                limited,
                ..default()
            },
            SHOWS_ENVIRONMENT,
        );
        let camera = stage.camera();
        stage.show(0, extended::<Bound>(default(), Vec4::ZERO));
        assert_eq!(stage.shot().middle(0)[..3], [0; 3]);
        let light = environment(&mut stage, GREEN);
        stage.entity(camera).insert(light);
        assert_eq!(stage.shot().middle(0), GREEN);
        stage.entity(camera).remove::<EnvironmentMapLight>();
        assert_eq!(stage.shot().middle(0)[..3], [0; 3]);
    }
}

const SHOWS_TAG: &str = "
import bevy_pbr::render::mesh_functions::get_tag;
import bevy_texel::{blinn_phong, blinn_phong::Varyings};
@vertex fn vertex(in: Vertex) -> Varyings {
    var placed = blinn_phong::place(in, in.instance_index, in.index);
    placed.color.r = f32(get_tag(in.instance_index)) / 100.0;
    return blinn_phong::project(placed);
}
@fragment fn fragment(in: Varyings, @builtin(front_facing) is_front: bool) -> Output {
    let inputs = blinn_phong::read_inputs(blinn_phong::surface_point(in, is_front));
    return blinn_phong::finish(in, inputs, blinn_phong::apply_lighting(in, inputs));
}";

#[test]
fn a_tinted_mesh_keeps_its_tag_on_webgl2_too() {
    let mut stage = stage_for::<Bound>(2, 1, default(), SHOWS_TAG);
    stage.camera();
    let material = stage.add(extended::<Bound>(glowing(Color::WHITE), Vec4::ZERO));
    let [tagged, plain] = [0, 1].map(|cell| stage.cell(cell, material.clone()));
    let tint = Tint::new(LinearRgba::rgb(1.0, 0.5, 0.0));
    stage
        .entity(tagged)
        .insert((tint, bevy::mesh::MeshTag::new(25)));
    stage.entity(plain).insert(tint);
    let picture = stage.shot();
    assert_near(picture.middle(0), pixel(Vec3::new(0.25, 0.5, 0.0)), 1);
    assert_near(picture.middle(1), pixel(Vec3::new(0.0, 0.5, 0.0)), 1);
}

#[derive(Asset, AsBindGroup, Clone, Default, Reflect)]
struct SevenMaps {
    #[texture(50)]
    a: Option<Handle<Image>>,
    #[texture(51)]
    b: Option<Handle<Image>>,
    #[texture(52)]
    c: Option<Handle<Image>>,
    #[texture(53)]
    d: Option<Handle<Image>>,
    #[texture(54)]
    e: Option<Handle<Image>>,
    #[texture(55)]
    f: Option<Handle<Image>>,
    #[texture(56)]
    g: Option<Handle<Image>>,
}

impl MaterialExtension for SevenMaps {}

#[test]
fn empty_slots_make_room_for_an_extensions_textures_in_every_stage() {
    let mut stage = Stage::with(
        1,
        1,
        Setup {
            limited: true,
            ..default()
        },
        |app| {
            app.register_texel_format::<Extended<SevenMaps>>("seven.ron");
        },
    );
    stage.camera();
    shadow_sun(&mut stage, Vec3::Z, 64);
    stage.png("a.png", 1, 1, |_, _| GREEN);
    let material =
        stage.file::<Extended<SevenMaps>>("a.seven.ron", r#"(unlit: true, diffuse_map: "a.png")"#);
    stage.cell(0, material);
    assert_eq!(stage.shot().middle(0), GREEN);
    stage.assert_no_problems();
}
