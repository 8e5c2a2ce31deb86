//! Tells a loading screen whether anything is on its way.
//!
//! The render world runs behind the game, so an answer from it is always a frame or two old. Any
//! frame with news, which is whatever may call for a new pipeline, must therefore be rendered
//! before the answer is yes.

use std::sync::{Arc, Mutex, MutexGuard};

use bevy::{
    asset::{AsAssetId, RecursiveDependencyLoadState, UntypedAssetId},
    ecs::{archetype::Archetypes, entity_disabling::Disabled, query::Allow},
    light::Skybox,
    pbr::PendingMeshMaterialQueues,
    platform::collections::HashSet,
    prelude::*,
    render::{
        MainWorld, Render, RenderApp, RenderSystems, render_asset::RenderAssetBytesPerFrameLimiter,
        renderer::RenderDevice,
    },
};

use super::{
    Extraction, WarmingSystems,
    compiler::Compiler,
    hold::Holds,
    rehearsal::Verdict,
    switch::Switch,
    watch::{self, Watch},
};
use crate::{
    file::loader::Files,
    locking::lock,
    problems::{Owner, Problem, Problems},
    schedule::TexelSystems,
};

/// Whether the files, images, mips and pipelines that the game needs are done.
///
/// It follows the meshes, materials and scenes on entities, skyboxes and environment maps, the
/// active rules and tiers, every pipeline, and what is given to its methods. What has failed counts
/// as done, and is in [`Problems`].
///
/// ```
/// # use bevy::prelude::*;
/// # use bevy_texel::prelude::*;
/// fn start_loading(mut readiness: ResMut<Readiness>, assets: Res<AssetServer>) {
///     # let (level, sword) = (Entity::PLACEHOLDER, Handle::<Mesh>::default());
///     let flames: Handle<BlinnPhongMaterial> = assets.load("flames.blinn_phong.ron");
///     readiness.warm(&flames, &sword);
///     readiness.warm_entity(level);
///     readiness.warm_tiers();
/// }
///
/// fn show_progress(readiness: Res<Readiness>) {
///     if !readiness.is_ready() {
///         println!("{:.0}%, {:?}", readiness.progress() * 100.0, readiness.pending());
///     }
/// }
/// ```
#[derive(Resource, Default)]
pub struct Readiness {
    pending: Pending,
    /// The most that was pending at once, and the best share of it that was done, in this wait.
    peak: (usize, f32),
    awaited: HashSet<UntypedAssetId>,
    /// What the texture table has left to do: images, then mips.
    pub(crate) textures: [usize; 2],
    pub(super) requests: Vec<Request>,
    pub(super) to_extract: Vec<Listed>,
    pub(super) has_listed: bool,
    are_loads_done: bool,

    frame: u64,
    /// The last frame that must be rendered before the answer is yes, and the last that has been.
    awaited_frame: u64,
    rendered: Option<u64>,
    /// By [`News`].
    news: [Stream; 7],
}

/// What may call for a new pipeline. A steady stream of one kind does not hide the others.
#[derive(Clone, Copy)]
pub(crate) enum News {
    /// This and the next are noted as they happen, and looked into when the frame ends.
    InsertedMesh,
    InsertedSetting,
    /// A new kind of mesh, entity or light, a shader, or a device.
    Kind,
    Asset,
    MaterialKey,
    Texels,
    Camera,
}

const INSERTED: usize = News::Kind as usize;

/// How much is on its way, of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
#[non_exhaustive]
pub struct Pending {
    /// Files other than images that are being read.
    pub files: usize,
    /// Images that are loading.
    pub images: usize,
    /// Images whose mips or repairs are being built. One that keeps changing is not counted.
    pub mips: usize,
    /// Pipelines that are compiling, and changes and requests that wait for some.
    pub pipelines: usize,
}

impl Pending {
    /// All kinds together.
    pub fn total(self) -> usize {
        self.files + self.images + self.mips + self.pipelines
    }
}

/// What the game has asked to have warmed.
#[derive(Clone, PartialEq)]
pub(super) enum Request {
    Pair(UntypedAssetId, AssetId<Mesh>),
    Tree(Entity),
    /// `None` for every tier.
    Tier(Option<String>),
}

/// A material to warm, with its mesh.
pub(super) enum Listed {
    Pair(UntypedAssetId, AssetId<Mesh>),
    Entity(UntypedAssetId, Entity),
}

/// In which of the last 64 frames something happened, with this frame in the lowest bit.
#[derive(Clone, Copy, Default)]
struct Stream(u64);

impl Stream {
    /// A game that makes new things all the time would else never be ready.
    const STEADY: u32 = 12;

    fn note(&mut self) {
        self.0 |= 1;
    }

    fn is_worth_waiting_for(self) -> bool {
        self.0 & 1 != 0 && self.0.count_ones() < Self::STEADY
    }

    fn next_frame(&mut self) {
        self.0 <<= 1;
    }
}

impl Readiness {
    /// Whether the picture is whole and nothing is on its way. A mesh, a scene or a setting that is
    /// inserted counts at once, and any other change from the end of its frame.
    pub fn is_ready(&self) -> bool {
        self.rendered
            .is_some_and(|rendered| rendered >= self.awaited_frame)
            && self.pending.total() == 0
            && self.requests.is_empty()
            && self.awaited.is_empty()
            && !self.news[..INSERTED]
                .iter()
                .any(|stream| stream.is_worth_waiting_for())
    }

    /// What was on its way when the last frame ended. Later stages only appear as earlier ones end.
    pub fn pending(&self) -> Pending {
        self.pending
    }

    /// From 0 to 1, for a bar. It does not fall until the next wait, and is 1 only when all is ready.
    pub fn progress(&self) -> f32 {
        if self.is_ready() { 1.0 } else { self.peak.1 }
    }

    /// Waits for an asset that nothing uses yet, and for what it depends on.
    pub fn wait_for(&mut self, asset: impl Into<UntypedAssetId>) {
        self.awaited.insert(asset.into());
        self.are_loads_done = false;
    }

    /// Compiles the pipelines that a plain entity with this material and mesh would need, for the
    /// active cameras and lights. Later switches wait for them too. Keep both handles.
    pub fn warm(&mut self, material: impl Into<UntypedAssetId>, mesh: impl Into<AssetId<Mesh>>) {
        let (material, mesh) = (material.into(), mesh.into());
        self.wait_for(material);
        self.wait_for(mesh);
        self.request(Request::Pair(material, mesh));
    }

    /// As [`warm`](Self::warm), for each mesh on and below an entity, whether it is hidden, out of
    /// view or in a scene that is still loading. It follows skins, lightmaps and conversion.
    pub fn warm_entity(&mut self, root: Entity) {
        self.request(Request::Tree(root));
    }

    /// Compiles the pipelines that this tier would need for what is seen or warmed.
    pub fn warm_tier(&mut self, name: impl Into<String>) {
        self.request(Request::Tier(Some(name.into())));
    }

    /// As [`warm_tier`](Self::warm_tier), for each tier of the active file, or else each built-in one.
    pub fn warm_tiers(&mut self) {
        self.request(Request::Tier(None));
    }

    fn request(&mut self, request: Request) {
        self.requests.push(request);
        self.are_loads_done = false;
    }

    /// Requests wait until the loads are done, since only then are all meshes and keys known.
    pub(crate) fn has_due_requests(&self) -> bool {
        self.are_loads_done && !self.requests.is_empty()
    }

    /// The names of the tiers that are asked for; `None` stands for all.
    pub(crate) fn tiers_to_warm(&self) -> impl Iterator<Item = Option<&str>> {
        self.requests.iter().filter_map(|request| match request {
            Request::Tier(name) => Some(name.as_deref()),
            _ => None,
        })
    }

    pub(super) fn list(&mut self, listed: Vec<Listed>) {
        self.has_listed |= !listed.is_empty();
        self.to_extract.extend(listed);
    }

    pub(crate) fn note(&mut self, news: News) {
        self.news[news as usize].note();
    }

    /// Waits for an asset only if it is loading, so that a loaded one costs no frame.
    pub(crate) fn wait_if_loading(
        &mut self,
        asset: impl Into<UntypedAssetId>,
        server: &AssetServer,
    ) {
        let asset = asset.into();
        if is_loading(server, asset) {
            self.wait_for(asset);
        }
    }

    /// Bevy takes a frame more over some things: an environment map is found once it is uploaded.
    fn await_frame(&mut self) {
        self.awaited_frame = self.frame + 1;
    }

    fn end_frame(&mut self) {
        if self.news[INSERTED..]
            .iter()
            .any(|stream| stream.is_worth_waiting_for())
        {
            self.await_frame();
        }
        self.news.iter_mut().for_each(Stream::next_frame);
        self.to_extract.clear();
    }
}

fn is_loading(server: &AssetServer, asset: UntypedAssetId) -> bool {
    // An asset from `AssetServer::add` waits for ever on a dependency from `Assets::add`.
    server.get_load_states(asset).is_some_and(|(own, _, all)| {
        own.is_loading()
            || (matches!(all, RecursiveDependencyLoadState::Loading)
                && server.get_path(asset).is_some())
    })
}

/// What the render world last said, on whichever thread it runs.
#[derive(Resource, Clone, Default)]
pub(super) struct Mailbox(Arc<Mutex<Report>>);

#[derive(Default)]
pub(super) struct Report {
    frame: Option<u64>,
    pipelines: usize,
    problems: Vec<Problem>,
    /// With the number of its rehearsal.
    pub verdict: Option<(u64, Verdict)>,
}

impl Mailbox {
    pub(super) fn lock(&self) -> MutexGuard<'_, Report> {
        lock(&self.0)
    }
}

/// What extraction has found in this frame.
#[derive(Resource, Default)]
pub(super) struct Findings {
    pub has_new_kind: bool,
    pub has_new_key: bool,
    /// Meshes and materials on screen that the render world does not have.
    pub unprepared: HashSet<UntypedAssetId>,
    frame: u64,
}

#[derive(Resource)]
struct HasRenderer;

pub(super) fn plugin(app: &mut App) {
    let mailbox = Mailbox::default();
    app.init_resource::<Readiness>()
        .insert_resource(mailbox.clone())
        .add_observer(follow_asset::<Mesh3d>)
        .add_systems(
            Last,
            (follow_scene, count)
                .chain()
                .in_set(WarmingSystems)
                .in_set(TexelSystems::Readiness),
        );
    #[cfg(feature = "gltf")]
    app.add_observer(follow_asset::<WorldAssetRoot>);
    let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
        return;
    };
    render_app
        .init_resource::<Findings>()
        .insert_resource(mailbox)
        .add_systems(ExtractSchedule, deliver_news.in_set(Extraction::Finish))
        .add_systems(
            Render,
            report
                .in_set(WarmingSystems)
                .after(watch::follow)
                .before(RenderSystems::Cleanup),
        );
    app.insert_resource(HasRenderer);
}

pub(super) fn follow_material<M: Material>(app: &mut App) {
    app.add_observer(
        |inserted: On<Insert<MeshMaterial3d<M>>>,
         handles: Query<&MeshMaterial3d<M>, Allow<Disabled>>,
         materials: If<Res<Assets<M>>>,
         server: Res<AssetServer>,
         mut readiness: ResMut<Readiness>| {
            let Ok(handle) = handles.get(inserted.entity) else {
                return;
            };
            readiness.note(News::InsertedMesh);
            match materials.get(handle) {
                Some(material) => {
                    material.visit_dependencies(&mut |id| readiness.wait_if_loading(id, &server));
                }
                None => readiness.wait_if_loading(handle.id(), &server),
            }
        },
    );
}

/// Has a resource or a component count as soon as it is inserted.
pub(crate) fn follow_setting<C: Component>(app: &mut App) {
    app.add_observer(|_: On<Insert<C>>, mut readiness: ResMut<Readiness>| {
        readiness.note(News::InsertedSetting)
    });
}

fn follow_asset<C: AsAssetId>(
    inserted: On<Insert<C>>,
    handles: Query<&C, Allow<Disabled>>,
    server: Res<AssetServer>,
    mut readiness: ResMut<Readiness>,
) {
    if let Ok(handle) = handles.get(inserted.entity) {
        readiness.note(News::InsertedMesh);
        readiness.wait_if_loading(handle.as_asset_id(), &server);
    }
}

/// Looks for news that is no mesh's.
fn follow_scene(
    archetypes: &Archetypes,
    skies: Query<
        AnyOf<(&Skybox, &EnvironmentMapLight)>,
        Or<(Changed<Skybox>, Changed<EnvironmentMapLight>)>,
    >,
    suns: Query<&DirectionalLight, Changed<DirectionalLight>>,
    lamps: Query<AnyOf<(&PointLight, &SpotLight)>, Or<(Changed<PointLight>, Changed<SpotLight>)>>,
    device: Option<Res<RenderDevice>>,
    server: Res<AssetServer>,
    mut known: Local<(usize, bool, bool)>,
    mut readiness: ResMut<Readiness>,
) {
    for (sky, light) in &skies {
        let maps = light
            .into_iter()
            .flat_map(|light| [&light.diffuse_map, &light.specular_map]);
        for image in maps.chain(sky.and_then(|sky| sky.image.as_ref())) {
            readiness.wait_if_loading(image, &server);
        }
    }
    let casts = |(point, spot): (Option<&PointLight>, Option<&SpotLight>)| {
        point.is_some_and(|light| light.shadow_maps_enabled)
            || spot.is_some_and(|light| light.shadow_maps_enabled)
    };
    // The first sprite, text or effect on a camera is also the first entity of its archetype.
    let now = (
        archetypes.len(),
        known.1 || suns.iter().any(|sun| sun.shadow_maps_enabled),
        known.2 || lamps.iter().any(casts),
    );
    if std::mem::replace(&mut *known, now) != now
        || device.is_some_and(|device| device.is_changed())
    {
        readiness.note(News::Kind);
    }
}

fn count(
    mut readiness: ResMut<Readiness>,
    server: Res<AssetServer>,
    files: Option<Res<Files>>,
    switch: Option<Res<Switch>>,
    mailbox: Res<Mailbox>,
    renderer: Option<Res<HasRenderer>>,
    mut problems: ResMut<Problems>,
    mut reported: Local<Vec<Problem>>,
) {
    let (readiness, report) = (&mut *readiness, mailbox.lock());
    if *reported != report.problems {
        reported.clone_from(&report.problems);
        problems.set(Owner::Setting("pipelines"), report.problems.clone());
    }
    let was_busy = readiness.pending.total() + readiness.awaited.len() > 0;
    readiness.frame += 1;
    readiness.rendered = renderer
        .as_ref()
        .map_or(Some(readiness.frame), |_| report.frame);
    readiness
        .awaited
        .retain(|asset| is_loading(&server, *asset));
    let is_image = |asset: &&UntypedAssetId| asset.type_id() == std::any::TypeId::of::<Image>();
    let images = readiness.awaited.iter().filter(is_image).count();
    let loads = Pending {
        files: readiness.awaited.len() - images + files.map_or(0, |files| files.reloads()),
        // The table and the list mostly have the same images.
        images: images.max(readiness.textures[0]),
        mips: readiness.textures[1],
        pipelines: 0,
    };
    readiness.are_loads_done = loads.total() == 0;
    let asked = readiness.requests.len() + switch.map_or(0, |switch| switch.unfinished());
    readiness.pending = Pending {
        pipelines: report.pipelines + asked,
        ..loads
    };

    let total = readiness.pending.total();
    if was_busy || total > 0 {
        // What ends in this frame may start the next stage in it.
        readiness.await_frame();
        readiness.news = default();
    }
    if renderer.is_none() {
        readiness.end_frame();
    }
    let (most, share) = readiness.peak;
    let most = most.max(total);
    readiness.peak = match readiness.is_ready() {
        true => default(),
        false => (most, share.max((most - total) as f32 / (most + 1) as f32)),
    };
}

fn deliver_news(
    mut main: ResMut<MainWorld>,
    mut news: ResMut<Findings>,
    watch: Res<Watch>,
    server: Res<AssetServer>,
) {
    let mut readiness = main.resource_mut::<Readiness>();
    if std::mem::take(&mut news.has_new_kind) || watch.has_new_shader {
        readiness.note(News::Kind);
    }
    if std::mem::take(&mut news.has_new_key) {
        readiness.note(News::MaterialKey);
    }
    for asset in news.unprepared.drain() {
        readiness.note(News::Asset);
        readiness.wait_if_loading(asset, &server);
    }
    readiness.end_frame();
    news.frame = readiness.frame;
}

pub(super) fn report(
    mailbox: Res<Mailbox>,
    news: Res<Findings>,
    (watch, compiler, mut holds): (Res<Watch>, Res<Compiler>, ResMut<Holds>),
    uploads: Res<RenderAssetBytesPerFrameLimiter>,
    unqueued: Option<Res<PendingMeshMaterialQueues>>,
    mut were_unqueued: Local<usize>,
) {
    // Bevy may prepare a material a frame after its images. One that waits for ever does not count.
    let views = unqueued.iter().flat_map(|queues| queues.values());
    let unqueued = views.map(|view| view.current_frame.len()).sum();
    let is_preparing = std::mem::replace(&mut *were_unqueued, unqueued) < unqueued
        || uploads.available_bytes(1) == 0;

    let mut report = mailbox.lock();
    report.frame = Some(news.frame);
    let others = usize::from(std::mem::take(&mut holds.is_waiting) || is_preparing);
    report.pipelines = (watch.waiting() + compiler.postponed.len()).max(others);
    report.problems = watch
        .failures()
        .chain(&compiler.refusals)
        .cloned()
        .collect();
    report.problems.sort();
    report.problems.dedup();
}
