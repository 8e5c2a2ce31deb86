//! Charts of every sampler setting, against the formulas of the Vulkan specification.

use bevy::render::render_resource::TextureFormat;

use crate::harness::*;

const ADDRESSES: [Address; 5] = [
    Address::Repeat,
    Address::MirrorRepeat,
    Address::ClampToEdge,
    Address::ClampToBorder,
    Address::MirrorOnce,
];
const BORDERS: [Border; 4] = [
    Border::TransparentBlack,
    Border::OpaqueBlack,
    Border::OpaqueWhite,
    Border::Custom(Color::srgb(1.0, 0.5, 0.75)),
];
/// Keeps pixel centres off the texels' edges, where nearest filtering may go either way.
const START: Vec2 = Vec2::new(-0.6137, -0.4319);

/// A texture whose levels have nothing to do with each other.
struct Model {
    size: UVec2,
    levels: Vec<Vec<[u8; 4]>>,
}

impl Model {
    fn new(size: UVec2) -> Self {
        let mut random = fastrand::Rng::with_seed(size.x.into());
        let mut texel = || [random.u8(110..), random.u8(110..), random.u8(110..), 255];
        let levels = (0..=size.max_element().ilog2()).map(|level| (size >> level).max(UVec2::ONE));
        Self {
            size,
            levels: levels
                .map(|size| (0..size.element_product()).map(|_| texel()).collect())
                .collect(),
        }
    }

    fn image(&self) -> Image {
        let mut image = image_of(
            self.size.x,
            self.size.y,
            TextureFormat::Rgba8UnormSrgb,
            |_, _| vec![0; 4],
        );
        image.texture_descriptor.mip_level_count = self.levels.len() as u32;
        image.data = Some(self.levels.concat().concat());
        image
    }

    fn texel(&self, preset: &SamplerPreset, level: usize, at: IVec2) -> Vec3 {
        let size = (self.size >> level as u32).max(UVec2::ONE).as_ivec2();
        let mirror = |n: i32| if n >= 0 { n } else { -(1 + n) };
        let wrap = |i: i32, size: i32, mode: Option<Address>| match mode.unwrap() {
            Address::Repeat => i.rem_euclid(size),
            Address::MirrorRepeat => size - 1 - mirror(i.rem_euclid(2 * size) - size),
            Address::ClampToEdge => i.clamp(0, size - 1),
            Address::ClampToBorder => i,
            Address::MirrorOnce => mirror(i).clamp(0, size - 1),
        };
        let (x, y) = (
            wrap(at.x, size.x, preset.address_u),
            wrap(at.y, size.y, preset.address_v),
        );
        if (0..size.x).contains(&x) && (0..size.y).contains(&y) {
            return Vec3::from_slice(&self.levels[level][(y * size.x + x) as usize].map(decode));
        }
        match preset.border.unwrap() {
            Border::OpaqueWhite => Vec3::ONE,
            Border::Custom(color) => color.to_linear().to_vec3(),
            _ => Vec3::ZERO,
        }
    }

    fn filter(
        &self,
        preset: &SamplerPreset,
        level: usize,
        uv: Vec2,
        filter: MagFilter,
        texels_per_pixel: f32,
    ) -> Vec3 {
        let at = uv * (self.size >> level as u32).max(UVec2::ONE).as_vec2();
        let weight = |offset: f32| match (filter, offset.abs()) {
            (MagFilter::Nearest, _) => f32::from((-0.5..0.5).contains(&offset)),
            (MagFilter::Linear, d) => (1.0 - d).max(0.0),
            // The share of the pixel that the texel covers.
            (MagFilter::Sharp, d) => ((0.5 - d) / texels_per_pixel + 0.5).clamp(0.0, 1.0),
            (MagFilter::Cubic, d @ ..1.0) => 1.5 * d.powi(3) - 2.5 * d * d + 1.0,
            (MagFilter::Cubic, d @ ..2.0) => -0.5 * d.powi(3) + 2.5 * d * d - 4.0 * d + 2.0,
            _ => 0.0,
        };
        let near = (0..25).map(|n| at.floor().as_ivec2() + IVec2::new(n % 5 - 2, n / 5 - 2));
        near.map(|texel| {
            self.texel(preset, level, texel)
                * (at - texel.as_vec2() - 0.5).map(weight).element_product()
        })
        .sum()
    }

    fn sample(&self, preset: &SamplerPreset, uv: Vec2, texels_per_pixel: f32) -> Vec3 {
        let lod = (texels_per_pixel.log2() + preset.lod_bias.unwrap_or(0.0)).clamp(
            preset.lod_min.unwrap_or(0.0),
            preset.lod_max.unwrap_or(32.0),
        );
        let filter = match preset.min_filter.unwrap() {
            _ if lod <= 0.0 => preset.mag_filter.unwrap(),
            Filter::Nearest => MagFilter::Nearest,
            Filter::Linear => MagFilter::Linear,
        };
        let lod = lod.min(self.levels.len() as f32 - 1.0);
        let level = |level: f32| self.filter(preset, level as usize, uv, filter, texels_per_pixel);
        match preset.mip_filter.unwrap() {
            MipFilter::Off => level(0.0),
            MipFilter::Nearest => level((lod + 0.5).ceil() - 1.0),
            MipFilter::Linear => level(lod.floor()).lerp(level(lod.ceil()), lod.fract()),
        }
    }
}

/// Each preset with the texels that a pixel spans.
fn cases() -> Vec<(SamplerPreset, f32)> {
    let (nearest, linear) = (
        SamplerPreset::EMPTY.with_filter(Filter::Nearest),
        SamplerPreset::TRILINEAR,
    );
    let mut filters = vec![
        (SamplerPreset::BICUBIC, 0.25),
        (SamplerPreset::PIXEL_ART, 0.25),
    ];
    for base in [nearest, linear] {
        filters.extend([
            (base, 0.5),
            (base, 2.0),
            (
                SamplerPreset {
                    mip_filter: Some(MipFilter::Off),
                    ..base
                },
                2.0,
            ),
            (
                SamplerPreset {
                    lod_bias: Some(2.0),
                    ..base
                },
                0.5,
            ),
            (
                SamplerPreset {
                    lod_bias: Some(-0.75),
                    ..base
                },
                4.0,
            ),
            (
                SamplerPreset {
                    lod_min: Some(1.25),
                    ..base
                },
                0.5,
            ),
            (
                SamplerPreset {
                    lod_max: Some(0.75),
                    ..base
                },
                4.0,
            ),
            (
                SamplerPreset {
                    unnormalized: Some(true),
                    ..base
                },
                0.5,
            ),
        ]);
    }
    filters.push((
        SamplerPreset {
            mag_filter: Some(MagFilter::Linear),
            ..nearest
        },
        2.0,
    ));
    filters.push((
        SamplerPreset {
            mag_filter: Some(MagFilter::Nearest),
            ..linear
        },
        0.5,
    ));
    let mut edges: Vec<_> = ADDRESSES.map(|mode| (mode, mode, BORDERS[0])).into();
    edges.extend(
        BORDERS[1..]
            .iter()
            .map(|border| (Address::ClampToBorder, Address::ClampToBorder, *border)),
    );
    edges.push((Address::MirrorOnce, Address::Repeat, BORDERS[3]));
    let all = edges.into_iter().flat_map(|(u, v, border)| {
        let with_edges = move |(preset, span): &(SamplerPreset, f32)| {
            (
                SamplerPreset {
                    address_u: Some(u),
                    address_v: Some(v),
                    border: Some(border),
                    ..*preset
                },
                *span,
            )
        };
        filters.iter().map(with_edges).collect::<Vec<_>>()
    });
    all.collect()
}

fn check(limited: bool) {
    let cases = cases();
    let models = [Model::new(UVec2::new(8, 8)), Model::new(UVec2::new(7, 5))];
    let mut stage = Stage::with(
        20,
        cases.len() as u32 / 10,
        Setup {
            limited,
            ..default()
        },
        |_| {},
    );
    stage.camera();
    let images = models.each_ref().map(|model| stage.add(model.image()));
    let charts = || {
        cases
            .iter()
            .flat_map(|case| [(case, 0), (case, 1)])
            .zip(0..)
    };
    for (((preset, span), model), cell) in charts() {
        let size = models[model].size.as_vec2();
        let unit = if preset.unnormalized.is_some() {
            size
        } else {
            Vec2::ONE
        };
        let uv = UvTransform {
            scale: CELL as f32 * span / size * unit,
            offset: START * unit,
            ..default()
        };
        stage.show(
            cell,
            BlinnPhongMaterial {
                uv,
                ..unlit(TextureMap::from(images[model].clone()).with_sampler(*preset))
            },
        );
    }
    let picture = stage.shot();
    stage.assert_no_problems();
    for (((preset, span), model), cell) in charts() {
        let model = &models[model];
        let blends = preset.mag_filter != Some(MagFilter::Nearest)
            || preset.min_filter != Some(Filter::Nearest);
        picture.crop(cell).assert_matches(
            &format!("chart {cell} of {} at {span}: {preset:?}", model.size),
            if blends { 4 } else { 2 },
            |x, y| {
                let uv = START + (UVec2::new(x, y).as_vec2() + 0.5) * span / model.size.as_vec2();
                Some(pixel(model.sample(preset, uv, *span)))
            },
        );
    }
}

#[test]
fn every_setting_follows_the_specification() {
    check(false);
}

#[test]
fn every_setting_follows_it_without_hardware_borders_or_bindless() {
    check(true);
}

#[test]
fn no_generated_preset_upsets_the_device() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut stage = Stage::new(3, 1);
    stage.camera();
    stage.png("a.png", 5, 3, |_, _| GREEN);
    let image = stage.load("a.png");
    stage.show(0, standard(&image));
    let (mut valid, mut refused) = (0, 0);
    for _ in 0..150 {
        let numbers = [0.0, 0.25, 3.0, 32.0, -1.0, f32::NAN, f32::INFINITY];
        let mut layer = || {
            macro_rules! any {
                ($values:expr) => {
                    random.choice($values).filter(|_| random.u8(..) < 90)
                };
            }
            SamplerPreset {
                mag_filter: any!([
                    MagFilter::Nearest,
                    MagFilter::Linear,
                    MagFilter::Cubic,
                    MagFilter::Sharp
                ]),
                min_filter: any!([Filter::Nearest, Filter::Linear]),
                mip_filter: any!([MipFilter::Off, MipFilter::Nearest, MipFilter::Linear]),
                address_u: any!(ADDRESSES),
                address_v: any!(ADDRESSES),
                address_w: any!(ADDRESSES),
                border: any!(BORDERS),
                anisotropy: any!([0, 1, 2, 16, 16, 70_000]),
                lod_bias: any!(numbers),
                lod_min: any!(numbers),
                lod_max: any!(numbers),
                unnormalized: any!([false, true]),
                compare: any!([None, Some(Compare::Less)]),
            }
        };
        let (weak, strong) = (layer(), layer());
        *if strong.validate().is_ok() {
            &mut valid
        } else {
            &mut refused
        } += 1;
        let rules = stage.add(TextureRules {
            rules: vec![TextureRule {
                sampler: Some(weak.into()),
                ..default()
            }],
            ..default()
        });
        stage.insert_resource(ActiveTextureRules(rules));
        let id = image.id();
        stage.samplers(move |samplers| samplers.assign(id, strong));
        stage.after(2);
    }
    assert!(
        valid > 30 && refused > 30,
        "{valid} valid and {refused} refused"
    );
    stage.world_mut().remove_resource::<ActiveTextureRules>();
    stage.samplers(move |samplers| samplers.clear(&image));
    stage
        .shot()
        .crop(0)
        .assert_all("the image is still drawn", 0, GREEN);
    stage.assert_no_problems();
}
