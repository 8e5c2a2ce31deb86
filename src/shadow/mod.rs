//! The comparison sampler and the filter for Bevy's shadow maps.

mod map_size;

use bevy::{
    ecs::{entity::EntityHashMap, system::SystemParam},
    light::{
        DirectionalLightShadowMap, ShadowFilteringMethod, cascade::build_directional_light_cascades,
    },
    pbr::ShadowSamplers,
    prelude::*,
    render::{
        Extract, Render, RenderApp, RenderStartup, RenderSystems, render_resource::Sampler,
        renderer::RenderDevice, sync_world::RenderEntity,
    },
};
use serde::{Deserialize, Serialize};

pub use map_size::ShadowBudget;

use crate::{
    file::limits::within,
    overrides::Overridable,
    problems::{Flaw, Owner, Problem, Problems},
    sampler::{self, Filter, Hardware, PresetRef, SamplerPreset, Sampling, resolve},
    schedule::{TexelSystems, add_once, add_part},
    texture::{
        TablePlugin, TexturePlugin,
        presets::{Presets, Unusable},
    },
    view::frame::ViewShadowFilter,
    warming::{
        HelperCamera, Readiness,
        readiness::follow_setting,
        switch::{ApplySystems, Switch, Target},
    },
};

/// How far a filter's taps can be spread.
pub(crate) const SOFTNESS: std::ops::RangeInclusive<f32> = 0.0..=8.0;

/// Adds [`ShadowSampling`], [`CameraShadowFilter`] and [`ShadowBudget`].
#[derive(Default)]
pub struct ShadowPlugin;

impl Plugin for ShadowPlugin {
    // Other parts add this one, and a game may then list it too.
    fn is_unique(&self) -> bool {
        false
    }

    fn build(&self, app: &mut App) {
        if app.world().contains_resource::<ShadowsInForce>() {
            return;
        }
        add_part::<TexturePlugin>(app);
        add_once::<TablePlugin>(app);
        follow_setting::<ShadowSampling>(app);
        app.init_resource::<ShadowsInForce>()
            .init_resource::<WantedShadows>()
            .init_resource::<TierShadowSettings>()
            .init_resource::<ShadowBudget>()
            .register_type::<ShadowBudget>()
            .register_type::<ShadowSampling>()
            .register_type::<CameraShadowFilter>()
            .add_systems(
                Last,
                (
                    (choose_samplers, propose_filters)
                        .chain()
                        .in_set(TexelSystems::Shadows),
                    (
                        apply,
                        map_size::fit_map_size,
                        // Bevy has fitted this frame's cascades to the old size.
                        build_directional_light_cascades
                            .run_if(resource_exists_and_changed::<DirectionalLightShadowMap>),
                    )
                        .chain()
                        .in_set(ApplySystems),
                ),
            );
        if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
            render_app
                .init_resource::<Installed>()
                .add_systems(RenderStartup, |mut installed: ResMut<Installed>| {
                    *installed = default()
                })
                .add_systems(ExtractSchedule, extract)
                .add_systems(Render, install.in_set(RenderSystems::PrepareResources));
        }
    }
}

/// How many comparisons make up a shadow's edge in this crate's materials.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum ShadowFilter {
    /// One hardware tap.
    Single,
    /// 3×3 percentage-closer filtering in 4 taps.
    Pcf3x3,
    /// 5×5 percentage-closer filtering in 9 taps, as Bevy's `Gaussian`.
    Pcf5x5,
}

impl ShadowFilter {
    /// What `StandardMaterial` uses beside it.
    fn nearest_method(self) -> ShadowFilteringMethod {
        match self {
            Self::Single => ShadowFilteringMethod::Hardware2x2,
            Self::Pcf3x3 | Self::Pcf5x5 => ShadowFilteringMethod::Gaussian,
        }
    }

    /// The width in taps and the softness, as the shaders take them.
    pub(crate) fn setting(self, softness: f32) -> Vec2 {
        Vec2::new(
            self as u8 as f32 + 1.0,
            softness.max(*SOFTNESS.start()).min(*SOFTNESS.end()),
        )
    }
}

/// How shadow maps are read, by every material. It beats the quality tier, and removing it
/// restores Bevy's samplers and each camera's `ShadowFilteringMethod`.
#[derive(Resource, Clone, Debug, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Resource, Default)]
#[serde(default)]
pub struct ShadowSampling {
    /// A preset with `compare`.
    pub sampler: PresetRef,
    /// Another for point lights, which otherwise use `sampler` too.
    pub point_sampler: Option<PresetRef>,
    /// By default `Single` for a nearest preset, and `Pcf5x5` for a linear one.
    pub filter: Option<ShadowFilter>,
    /// Widens `Pcf3x3` and `Pcf5x5`, with more taps; 1 is their exact width, and 8 the most.
    pub softness: f32,
}

impl Default for ShadowSampling {
    fn default() -> Self {
        Self::new(SamplerPreset::SHADOW_SOFT)
    }
}

impl ShadowSampling {
    /// This preset for every light, with its default filter.
    pub fn new(sampler: impl Into<PresetRef>) -> Self {
        Self {
            sampler: sampler.into(),
            point_sampler: None,
            filter: None,
            softness: 1.0,
        }
    }
}

/// A camera's own shadow filter, which beats [`ShadowSampling`]'s and the tier's. Bevy has one
/// comparison sampler for all cameras, so that cannot differ.
#[derive(Component, Clone, Copy, Debug, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Component)]
pub struct CameraShadowFilter {
    /// The filter.
    pub filter: ShadowFilter,
    /// As [`ShadowSampling::softness`].
    pub softness: f32,
}

/// A comparison preset, resolved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Comparison {
    pub hardware: Hardware,
    pub default_filter: ShadowFilter,
}

impl Comparison {
    /// `Err(None)` is a preset that is loading, or broken and reported already.
    pub(crate) fn of(
        preset: &PresetRef,
        presets: &Presets,
        server: &AssetServer,
    ) -> Result<Self, Option<Problem>> {
        let value = presets.get(preset, server).map_err(|why| match why {
            Unusable::Invalid(flaw) => Some(Problem::error(preset, flaw)),
            Unusable::Loading | Unusable::Absent => None,
        })?;
        if value.compare.flatten().is_none() {
            return Err(Some(Problem::error(
                preset,
                "a shadow preset needs `compare`, such as LessEqual",
            )));
        }
        // A shadow map has one level, and nothing lies beyond its edge.
        let value = SamplerPreset {
            compare: value.compare,
            ..SamplerPreset::SHADOW_SOFT.with_filter(match value.nearest_filter() {
                Some("mag_filter" | "min_filter") => Filter::Nearest,
                _ => Filter::Linear,
            })
        };
        let target = sampler::Target {
            emulates: false,
            filterable: true,
            compares: None,
            hardware_borders: false,
        };
        let resolved = resolve(Sampling::from(&default()), &value, None, target);
        Ok(Self {
            hardware: resolved.hardware,
            default_filter: match resolved.sampling.blends_texels() {
                true => ShadowFilter::Pcf5x5,
                false => ShadowFilter::Single,
            },
        })
    }
}

/// What the quality tier asks for.
#[derive(Resource, Default)]
pub(crate) struct TierShadowSettings {
    pub sampling: Option<ShadowSampling>,
    pub map_size: Option<u32>,
}

#[derive(Resource, Default)]
struct WantedShadows {
    /// For directional and spot lights, then for point lights.
    samplers: Option<[Comparison; 2]>,
    filter: Option<CameraShadowFilter>,
}

#[derive(Resource, Default)]
struct ShadowsInForce {
    samplers: Option<[Comparison; 2]>,
    filters: EntityHashMap<CameraShadowFilter>,
    map_size: Option<u32>,
}

impl WantedShadows {
    fn filter_for(&self, camera: Option<&CameraShadowFilter>) -> Option<CameraShadowFilter> {
        camera.copied().or(self.filter)
    }

    fn of(
        sampling: &ShadowSampling,
        presets: &Presets,
        server: &AssetServer,
    ) -> Result<Self, Option<Problem>> {
        let of = |preset| Comparison::of(preset, presets, server);
        let main = of(&sampling.sampler)?;
        let point = sampling.point_sampler.as_ref().map_or(Ok(main), of)?;
        Ok(Self {
            samplers: Some([main, point]),
            filter: Some(CameraShadowFilter {
                filter: sampling.filter.unwrap_or(main.default_filter),
                softness: sampling.softness,
            }),
        })
    }
}

fn choose_samplers(
    requested: Option<Res<ShadowSampling>>,
    tier: Res<TierShadowSettings>,
    presets: Res<Presets>,
    server: Res<AssetServer>,
    mut wanted: ResMut<WantedShadows>,
    mut readiness: ResMut<Readiness>,
    mut problems: ResMut<Problems>,
) {
    let sampling = requested.as_deref().or(tier.sampling.as_ref());
    let chosen = sampling.map_or(Ok(default()), |sampling| {
        WantedShadows::of(sampling, &presets, &server)
    });
    let problem = chosen.map(|chosen| *wanted = chosen).err();
    let presets = sampling.filter(|_| problem.is_some()).into_iter();
    for preset in
        presets.flat_map(|sampling| sampling.point_sampler.iter().chain([&sampling.sampler]))
    {
        if let PresetRef::Asset(handle) = preset {
            readiness.wait_if_loading(handle, &server);
        }
    }
    problems.set(Owner::Setting("shadows"), Vec::from_iter(problem.flatten()));
}

type Cameras<'w, 's> = Query<
    'w,
    's,
    (
        Entity,
        Overridable<ShadowFilteringMethod>,
        Option<&'static CameraShadowFilter>,
    ),
    (With<Camera3d>, Without<HelperCamera>),
>;

fn propose_filters(cameras: Cameras, wanted: Res<WantedShadows>, mut switch: ResMut<Switch>) {
    for (camera, method, own_filter) in &cameras {
        let chosen = wanted
            .filter_for(own_filter)
            .map(|chosen| chosen.filter.nearest_method());
        let coming = chosen.or_else(|| method.is_overridden().then(|| method.own()));
        let changed = coming.filter(|coming| {
            switch
                .drawn(camera)
                .is_some_and(|view| view.filter != *coming)
        });
        switch
            .wanted
            .change_view(camera, |change| change.filter = changed);
    }
}

/// Tells what a tier would do to the cameras' shadow filters.
#[derive(SystemParam)]
pub(crate) struct FilterForecast<'w, 's> {
    cameras: Cameras<'w, 's>,
    requested: Option<Res<'w, ShadowSampling>>,
    /// Absent where the game has disabled this plugin.
    in_force: Option<Res<'w, ShadowsInForce>>,
    presets: Res<'w, Presets>,
    server: Res<'w, AssetServer>,
}

impl FilterForecast<'_, '_> {
    pub(crate) fn note(&self, of_tier: Option<&ShadowSampling>, target: &mut Target) {
        let sampling = self.requested.as_deref().or(of_tier);
        let wanted = sampling
            .and_then(|sampling| WantedShadows::of(sampling, &self.presets, &self.server).ok());
        let wanted = wanted.unwrap_or_default();
        for (camera, method, own_filter) in self.cameras.iter().filter(|_| self.in_force.is_some())
        {
            let chosen = wanted.filter_for(own_filter);
            let coming =
                chosen.map_or_else(|| method.own(), |chosen| chosen.filter.nearest_method());
            target.change_view(camera, |change| change.filter = Some(coming));
        }
    }
}

fn apply(
    cameras: Cameras,
    (wanted, tier): (Res<WantedShadows>, Res<TierShadowSettings>),
    switch: Res<Switch>,
    mut in_force: ResMut<ShadowsInForce>,
    mut problems: ResMut<Problems>,
    mut commands: Commands,
) {
    if switch.is_open() {
        (in_force.samplers, in_force.map_size) = (wanted.samplers, tier.map_size);
    }
    let (before, mut flaw) = (std::mem::take(&mut in_force.filters), None);
    for (camera, method, own_filter) in &cameras {
        let chosen = match switch.is_open() || switch.drawn(camera).is_none() {
            true => wanted.filter_for(own_filter),
            false => before.get(&camera).copied(),
        };
        flaw = flaw.or(chosen.and_then(|chosen| within(chosen.softness, SOFTNESS).err()));
        method.set(
            chosen.map(|chosen| chosen.filter.nearest_method()),
            &mut commands,
        );
        in_force
            .filters
            .extend(chosen.map(|chosen| (camera, chosen)));
    }
    let problem = flaw.map(|reason| Problem::error("shadows", Flaw::new("softness", reason)));
    problems.set(Owner::Setting("softness"), Vec::from_iter(problem));
}

#[derive(Resource, Default)]
struct Installed {
    wanted: Option<[Comparison; 2]>,
    current: Option<[Comparison; 2]>,
    bevys: Option<[Sampler; 2]>,
}

fn extract(
    in_force: Extract<Res<ShadowsInForce>>,
    cameras: Extract<Query<(Entity, RenderEntity), With<Camera3d>>>,
    mut installed: ResMut<Installed>,
    mut commands: Commands,
) {
    installed.wanted = in_force.samplers;
    for (camera, entity) in &cameras {
        match in_force.filters.get(&camera) {
            Some(own) => commands
                .entity(entity)
                .try_insert(ViewShadowFilter(own.filter.setting(own.softness))),
            None => commands.entity(entity).try_remove::<ViewShadowFilter>(),
        };
    }
}

fn install(
    mut installed: ResMut<Installed>,
    mut samplers: ResMut<ShadowSamplers>,
    device: Res<RenderDevice>,
) {
    if installed.wanted == installed.current {
        return;
    }
    installed.current = installed.wanted;
    let ShadowSamplers {
        directional_light_comparison_sampler: main,
        point_light_comparison_sampler: point,
        ..
    } = &mut *samplers;
    let bevys = installed
        .bevys
        .get_or_insert_with(|| [main.clone(), point.clone()])
        .clone();
    let create = |comparison: Comparison| device.create_sampler(&comparison.hardware.descriptor());
    [*main, *point] = installed.wanted.map_or(bevys, |wanted| wanted.map(create));
}
