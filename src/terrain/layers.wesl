// Which of a terrain's layers show at a point, and what they come to there.
import bevy_texel::{
    maps,
    sampling,
    terrain_bindings as bindings,
    terrain_bindings::{FourRanges, FourRules, material},
};

struct Spot {
    position: vec3<f32>,
    // How the position changes to the next pixel across, and down.
    steps: mat2x3<f32>,
    normal: vec3<f32>,
}

// One layer, or several that are mixed.
struct Ground {
    color: vec3<f32>,
    height: f32,
    // How far the normal map leans the normal, in world space, and the variance that its mips have lost.
    tilt: vec3<f32>,
    spread: f32,
    shininess: f32,
    // 1 where `height` comes from a map.
    crispness: f32,
    // The mip level, for the debug view.
    level: f32,
}

fn within(ranges: FourRanges, value: f32) -> vec4<f32> {
    let inside = saturate(min(value - ranges.low, ranges.high - value) * ranges.sharpness + 0.5);
    return inside * inside * (3.0 - 2.0 * inside);
}

// How far each of four layers covers what is under it, from 0 to 1.
fn covers(rules: FourRules, y: f32, slope: f32, paint: vec4<f32>) -> vec4<f32> {
    return within(rules.height, y) * within(rules.slope, slope) * saturate(rules.paint * paint + rules.unpainted);
}

// The shares of the pictures that are projected along x, y and z. Most slopes take one alone.
fn side_shares(normal: vec3<f32>) -> vec3<f32> {
    let facing = abs(normal);
    let lead = max(facing - 0.85 * max(facing.x, max(facing.y, facing.z)), vec3(0.0));
    return lead / (lead.x + lead.y + lead.z);
}

// A vector with a 1 for the first of `shares` that is above 0.
fn first_of(shares: vec3<f32>) -> vec3<f32> {
    return select(select(vec3(0.0, 0.0, 1.0), vec3(0.0, 1.0, 0.0), shares.y > 0.0), vec3(1.0, 0.0, 0.0), shares.x > 0.0);
}

// A lookup in both arrays.
struct Texels {
    color_and_height: vec4<f32>,
    // The normal's lean to the right and up, and the variance.
    lean: vec3<f32>,
}

fn texels_at(uv: vec2<f32>, d: mat2x2<f32>, layer: u32) -> Texels {
    var out = Texels(bindings::read_layer_colors_over(uv, layer, d), vec3(0.0));
    @if(LAYER_NORMALS) {
        let normal = maps::decode_normal(bindings::read_layer_normals_over(uv, layer, d), maps::NormalData(vec2(1.0), vec4(2.0, -1.0, 0.0, 1.0)));
        out.lean = vec3(normal.xy / max(normal.z, 0.05), normal.w);
    }
    return out;
}

// The picture is shifted by another amount in each cell of a honeycomb. No cell is wider than a tile,
// so none shows a repeat.
const TO_CELLS = mat2x2(1.15, 0.0, -0.664, 1.328);

fn shift_of(cell: vec2<f32>) -> vec2<f32> {
    let numbers = bitcast<vec2<u32>>(vec2<i32>(cell));
    var bits = numbers.x * 0x9e3779b1u + numbers.y * 0x7feb352du;
    bits = (bits ^ (bits >> 15u)) * 0x846ca68bu;
    bits ^= bits >> 16u;
    return vec2(f32(bits >> 16u), f32(bits & 0xffffu)) / 65536.0;
}

fn untiled_texels_at(uv: vec2<f32>, d: mat2x2<f32>, layer: u32) -> Texels {
    let grid = TO_CELLS * uv;
    let inside = fract(grid);
    let is_upper = inside.x + inside.y > 1.0;
    let corner = floor(grid) + f32(is_upper);
    let way = select(1.0, -1.0, is_upper);
    let along = select(inside, 1.0 - inside, is_upper);
    let nearness = vec3(along, 1.0 - along.x - along.y);
    var shares = max(nearness - 0.75 * max(nearness.x, max(nearness.y, nearness.z)), vec3(0.0));
    // A plain mean of several lookups is duller than each. Weights whose squares add up to 1 keep the
    // contrast, once the layer's own mean is taken off for the excess.
    shares = normalize(shares);
    let excess = shares.x + shares.y + shares.z - 1.0;
    var sum = Texels(vec4(0.0), vec3(0.0));
    loop {
        let chosen = first_of(shares);
        let share = dot(shares, chosen);
        let found = texels_at(uv + shift_of(corner + chosen.xy * way), d, layer);
        sum = Texels(sum.color_and_height + found.color_and_height * share, sum.lean + found.lean * vec3(share, share, share * share));
        shares -= chosen * share;
        continuing { break if !any(shares > vec3(0.0)); }
    }
    if excess > 1e-4 {
        sum.color_and_height = saturate(sum.color_and_height - bindings::mean_of_layer_colors(layer) * excess);
    }
    return sum;
}

fn layer_at(spot: Spot, layer: u32, all_sides: vec3<f32>) -> Ground {
    let data = material.layers[layer];
    var out = Ground(vec3(0.0), 0.0, vec3(0.0), 0.0, data.shininess, max(data.crispness, 0.0), 0.0);
    var sides = all_sides;
    loop {
        let axis = first_of(sides);
        let share = dot(sides, axis);
        // Seen from outside, the picture is upright on a wall and not mirrored. On level ground its top is at -z.
        let up = vec3(0.0, 1.0 - axis.y, -axis.y);
        let right = vec3(1.0 - axis.x, 0.0, -axis.x) * select(1.0, -1.0, dot(spot.normal, axis) < 0.0);
        let to_uv = mat2x3(right, -up) * data.tiles_per_unit;
        let d = mat2x2(spot.steps[0] * to_uv, spot.steps[1] * to_uv);
        @if(ANTI_TILING) let found = untiled_texels_at(spot.position * to_uv, d, layer);
        @else let found = texels_at(spot.position * to_uv, d, layer);
        let lean = found.lean * vec3(data.strength, data.strength.x * data.strength.x) * share;
        out.color += found.color_and_height.rgb * share;
        out.height += found.color_and_height.a * share;
        out.tilt += right * lean.x + up * lean.y;
        out.spread += lean.z;
        @if(DEBUG_VIEWS) out.level += max(sampling::level_of_detail(d, bindings::size_of_layer_colors(), material.slots[0].emulation.lod.w), 0.0) * share;
        sides -= axis * share;
        continuing { break if !any(sides > vec3(0.0)); }
    }
    out.color = select(out.color, vec3(1.0), data.crispness < 0.0) * data.tint;
    return out;
}

// The difference in height over which one layer gives way to another.
const CRISP_EDGE: f32 = 0.15;

fn laid_over(under: Ground, over: Ground, cover: f32) -> Ground {
    let lead = (2.0 * cover - 1.0) * (1.0 + 0.5 * CRISP_EDGE) + over.height - under.height;
    let share = mix(cover, saturate(0.5 + lead / CRISP_EDGE), max(under.crispness, over.crispness));
    return Ground(
        mix(under.color, over.color, share), mix(under.height, over.height, share),
        mix(under.tilt, over.tilt, share), mix(under.spread, over.spread, share),
        mix(under.shininess, over.shininess, share), mix(under.crispness, over.crispness, share),
        mix(under.level, over.level, share),
    );
}

const LOWER = vec4(0.0, 1.0, 2.0, 3.0);
const UPPER = vec4(4.0, 5.0, 6.0, 7.0);
const NO_LAYER = 8.0;

fn least(a: vec4<f32>, b: vec4<f32>) -> f32 {
    let four = min(a, b);
    return min(min(four.x, four.y), min(four.z, four.w));
}

// Reads the last layer that covers all, and the later ones that cover some. `y` is `spot.position.y`,
// but taken inside the triangle.
fn ground_at(spot: Spot, y: f32, paint: vec4<f32>) -> Ground {
    let slope = degrees(acos(clamp(spot.normal.y, -1.0, 1.0)));
    let lower = covers(material.rules[0], y, slope, paint);
    let upper = covers(material.rules[1], y, slope, paint);
    let sides = side_shares(spot.normal);
    let lower_shown = select(vec4(NO_LAYER), LOWER, lower > vec4(0.002));
    let upper_shown = select(vec4(NO_LAYER), UPPER, upper > vec4(0.002));

    var layer = -least(-LOWER * step(vec4(0.998), lower), -UPPER * step(vec4(0.998), upper));
    var cover = 1.0;
    var ground: Ground;
    loop {
        ground = laid_over(ground, layer_at(spot, u32(layer), sides), cover);
        layer = least(select(lower_shown, vec4(NO_LAYER), LOWER <= vec4(layer)), select(upper_shown, vec4(NO_LAYER), UPPER <= vec4(layer)));
        cover = dot(lower, vec4<f32>(LOWER == vec4(layer))) + dot(upper, vec4<f32>(UPPER == vec4(layer)));
        continuing { break if layer >= NO_LAYER; }
    }
    return ground;
}
