//! Start-up, converting a scene, loading textures and checking files.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use bevy::{
    prelude::*,
    render::{
        RenderPlugin,
        render_resource::{PipelineCache, TextureFormat},
    },
    tasks::{AsyncComputeTaskPool, Task, futures::check_ready},
};
use bevy_texel::{cli::Headless, prelude::*};

use crate::{
    ASSETS, Bench, SMALL,
    frames::studio,
    mips::{append_resized, picture},
    plugins_in, timed,
};

/// Cubes under a sun with shadows, whose materials are of up to 12 kinds.
pub fn mixed_scene(world: &mut World, materials: usize, ours: bool) {
    studio(world, true);
    let cube = Mesh::from(Cuboid::from_length(0.4)).with_generated_tangents();
    let cube = Mesh3d(world.add_asset(cube.unwrap()));
    for n in 0..materials {
        let material = StandardMaterial {
            base_color: Color::hsl(n as f32, 0.5, 0.7),
            base_color_texture: Some(world.load_asset("textures/crate.png")),
            normal_map_texture: (n % 2 == 1).then(|| world.load_asset("textures/rock_normal.png")),
            emissive_texture: (n % 4 > 1).then(|| world.load_asset("textures/sign.png")),
            alpha_mode: [AlphaMode::Opaque, AlphaMode::Mask(0.5), AlphaMode::Blend][n % 3],
            ..default()
        };
        let place = Transform::from_xyz(
            (n % 10) as f32 * 0.5 - 2.5,
            (n / 10) as f32 * 0.5 - 2.5,
            0.0,
        );
        if ours {
            let material = world.add_asset::<BlinnPhongMaterial>(&material);
            world.spawn((cube.clone(), place, MeshMaterial3d(material)));
        } else {
            let material = world.add_asset::<StandardMaterial>(material);
            world.spawn((cube.clone(), place, MeshMaterial3d(material)));
        }
    }
}

/// From `App::new` to the first frame with nothing missing, and the pipelines compiled by then.
fn start(materials: usize, ours: bool) -> (Duration, [f64; 1]) {
    let begun = Instant::now();
    let mut app = App::new();
    app.add_plugins(plugins_in(ASSETS.as_ref(), false).set(RenderPlugin::default()));
    if ours {
        app.add_plugins(TexelPlugins);
    }
    let mut app = Headless::new(app, SMALL).unwrap();
    mixed_scene(app.world_mut(), materials, ours);
    app.settle().unwrap();
    let pipelines = app.render_world().resource::<PipelineCache>().pipelines();
    (begun.elapsed(), [pipelines.count() as f64])
}

/// The frame in which every mesh changes its material, ten meshes to a material: by conversion,
/// or by the game's own loop to other `StandardMaterial`s.
fn converter(meshes: usize, ours: bool) -> impl FnMut() -> Duration {
    let mut app = crate::app(SMALL, |app| _ = app.add_plugins(TexelPlugins));
    let world = app.world_mut();
    studio(world, false);
    let triangle =
        Mesh3d(world.add_asset(Mesh::from(Triangle3d::default()).scaled_by(Vec3::splat(0.01))));
    let tint = |n| StandardMaterial::from(Color::hsl(n as f32 % 360.0, 0.5, 0.7));
    let originals: Vec<Handle<StandardMaterial>> =
        (0..meshes / 10).map(|n| world.add_asset(tint(n))).collect();
    let root = world
        .spawn((Transform::default(), Visibility::default()))
        .id();
    let spawn = |n: usize| {
        world
            .spawn((
                triangle.clone(),
                MeshMaterial3d(originals[n / 10].clone()),
                ChildOf(root),
            ))
            .id()
    };
    let entities: Vec<_> = (0..meshes).map(spawn).collect();
    let assign = move |world: &mut World, materials: &[Handle<StandardMaterial>]| {
        let pairs = entities.iter().enumerate();
        world.insert_batch(
            pairs.map(|(n, entity)| (*entity, MeshMaterial3d(materials[n / 10].clone()))),
        );
    };
    move || {
        match ours {
            true => {
                _ = app
                    .world_mut()
                    .entity_mut(root)
                    .remove::<ConvertToBlinnPhong>()
            }
            false => assign(app.world_mut(), &originals),
        }
        app.settle().unwrap();
        timed(|| {
            let world = app.world_mut();
            if ours {
                world
                    .entity_mut(root)
                    .insert(ConvertToBlinnPhong::default());
            } else {
                let others: Vec<_> = (0..meshes / 10)
                    .map(|n| world.add_asset(tint(n + 1)))
                    .collect();
                assign(world, &others);
            }
            (0..2).for_each(|_| app.frame().unwrap());
        })
    }
}

/// The usual way to mips: each new material's image is copied, given a chain in a task, and put back.
fn resize_in_tasks(
    mut events: MessageReader<AssetEvent<StandardMaterial>>,
    materials: Res<Assets<StandardMaterial>>,
    mut images: ResMut<Assets<Image>>,
    mut tasks: Local<Vec<(Handle<Image>, Task<Image>)>>,
    mut progress: ResMut<MipProgress>,
) {
    for event in events.read() {
        if let AssetEvent::Added { id } = event
            && let Some(handle) = &materials.get(*id).unwrap().base_color_texture
        {
            let mut image = images.get(handle).unwrap().clone();
            let task = AsyncComputeTaskPool::get().spawn(async move {
                append_resized(&mut image, false);
                image
            });
            tasks.push((handle.clone(), task));
        }
    }
    tasks.retain_mut(|(handle, task)| {
        let Some(image) = check_ready(task) else {
            return true;
        };
        images.insert(&*handle, image).unwrap();
        progress.done += 1;
        false
    });
}

/// Loads every picture in `folder` with mips, and prints the seconds that it took, the longest frame
/// and the peak memory. It has a process to itself, for the sake of the last.
pub fn load_textures(folder: &Path, ours: bool) {
    let mut app = App::new();
    app.add_plugins(plugins_in(folder, false));
    match ours {
        true => app.add_plugins(TexelPlugins),
        false => app
            .init_resource::<MipProgress>()
            .add_systems(Update, resize_in_tasks),
    };
    let mut app = Headless::new(app, SMALL).unwrap();
    studio(app.world_mut(), false);
    let quad = Mesh3d(app.world_mut().add_asset(Rectangle::new(0.1, 0.1)));
    let show = |world: &mut World, image: Option<Handle<Image>>| {
        let material = StandardMaterial {
            base_color_texture: image,
            ..default()
        };
        let material = world.add_asset::<StandardMaterial>(material);
        world.spawn((quad.clone(), MeshMaterial3d(material)));
    };
    show(app.world_mut(), None);
    app.settle().unwrap();

    let count = std::fs::read_dir(folder).unwrap().count();
    let done = |world: &World| world.resource::<MipProgress>().done;
    let (begun, mut longest) = (Instant::now(), Duration::ZERO);
    let mut images: Vec<Handle<Image>> = (0..count)
        .map(|n| app.world().load_asset(format!("{n}.png")))
        .collect();
    let mut frames_after = 0;
    while frames_after < 2 {
        // Each material is made once its image is there, as the baseline needs.
        let server = app.world().resource::<AssetServer>().clone();
        for image in images.extract_if(.., |image| server.is_loaded(&*image)) {
            show(app.world_mut(), Some(image));
        }
        let frame = timed(|| app.frame().unwrap());
        longest = longest.max(frame);
        std::thread::sleep(Duration::from_micros(16_667).saturating_sub(frame));
        frames_after += usize::from(done(app.world()) >= count);
    }
    // Linux alone tells the peak.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status
        .split_whitespace()
        .skip_while(|word| *word != "VmHWM:")
        .nth(1);
    let mebibytes = peak.map_or(0.0, |kibibytes| kibibytes.parse::<f64>().unwrap() / 1024.0);
    println!(
        "{:?}",
        [
            begun.elapsed().as_secs_f64(),
            longest.as_secs_f64() * 1000.0,
            mebibytes
        ]
    );
}

fn textures(bench: &mut Bench, name: &str, count: usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = |n: usize| folder.path().join(format!("{n}.png"));
    let noise = picture(1024, TextureFormat::Rgba8UnormSrgb, false).try_into_dynamic();
    noise.unwrap().save(path(0)).unwrap();
    (1..count).for_each(|n| std::fs::hard_link(path(0), path(n)).unwrap());
    bench.compare_with(
        name,
        Some(2.0),
        ["longest frame, ms", "peak memory, MiB"],
        |ours| {
            let mut child = Command::new(std::env::current_exe().unwrap());
            let output = child
                .args(["--load-textures", &ours.to_string()])
                .arg(folder.path())
                .output();
            let [seconds, longest, peak] = serde_json::from_slice(&output.unwrap().stdout).unwrap();
            (Duration::from_secs_f64(seconds), [longest, peak])
        },
    );
}

/// `texel check` on materials that each extend one parent and name a preset and an image, beside
/// reading each file into a `ron::Value`, which checks its syntax alone.
fn check(bench: &mut Bench, name: &str, count: usize) {
    let folder = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| std::fs::write(folder.path().join(file), text).unwrap();
    let sample = |file: &str| std::fs::read_to_string(Path::new(ASSETS).join(file)).unwrap();
    write("a.png", "");
    write("a.sampler.ron", &sample("samplers/terrain.sampler.ron"));
    write(
        "a.blinn_phong.ron",
        r##"(specular: "#303030", normal_map: "a.png")"##,
    );
    let names: Vec<_> = (2..count).map(|n| format!("{n}.blinn_phong.ron")).collect();
    for (n, name) in names.iter().enumerate() {
        let map = r#"diffuse_map: (image: "a.png", sampler: "a.sampler.ron")"#;
        write(
            name,
            &format!(
                "// Number {n}.\n(extends: \"a.blinn_phong.ron\", {map}, uv: (scale: ({n}, 2)))"
            ),
        );
    }
    let mut texel = Command::new(env!("CARGO_BIN_EXE_texel"));
    texel.arg("check").arg(folder.path());
    let parse = |name| {
        ron::from_str::<ron::Value>(&std::fs::read_to_string(folder.path().join(name)).unwrap())
    };
    bench.compare(
        name,
        None,
        || timed(|| assert!(texel.output().unwrap().status.success())),
        || timed(|| names.iter().for_each(|name| drop(parse(name).unwrap()))),
    );
}

pub fn run(bench: &mut Bench) {
    for meshes in [1000, 100_000] {
        let name = format!("load/converted/{meshes}");
        if bench.wants(&name) {
            let [ours, by_hand] = [true, false].map(|ours| after_converting(meshes, ours));
            bench.compare(&name, Some(0.98), ours, by_hand);
        }
    }
    let cases: [(&str, &[usize], fn(&mut Bench, &str, usize)); 4] = [
        ("start", &[1, 100], |bench, name, count| {
            bench.compare_with(name, None, ["pipelines"], |ours| start(count, ours))
        }),
        ("convert", &[100, 10_000, 100_000], |bench, name, count| {
            let [ours, baseline] = [true, false].map(|ours| converter(count, ours));
            bench.compare(name, None, ours, baseline)
        }),
        ("textures", &[20, 200], textures),
        ("check", &[50, 5000, 50_000], check),
    ];
    for (case, counts, run) in cases {
        for count in counts {
            let name = format!("load/{case}/{count}");
            if bench.wants(&name) {
                run(bench, &name, *count);
            }
        }
    }
}

/// A frame long after so many meshes were converted, or given Blinn-Phong materials by hand.
fn after_converting(meshes: usize, ours: bool) -> impl FnMut() -> Duration {
    let mut app = crate::app(SMALL, |app| _ = app.add_plugins(TexelPlugins));
    let world = app.world_mut();
    studio(world, false);
    let triangle =
        Mesh3d(world.add_asset(Mesh::from(Triangle3d::default()).scaled_by(Vec3::splat(0.01))));
    if ours {
        world.init_resource::<ConvertAllToBlinnPhong>();
        let material = MeshMaterial3d::<StandardMaterial>(world.add_asset(Color::WHITE));
        world.spawn_batch(vec![(triangle, material); meshes]);
    } else {
        let material = BlinnPhongMaterial::from(&StandardMaterial::default());
        let material = MeshMaterial3d::<BlinnPhongMaterial>(world.add_asset(material));
        world.spawn_batch(vec![(triangle, material); meshes]);
    }
    app.settle().unwrap();
    move || timed(|| app.frame().unwrap())
}
