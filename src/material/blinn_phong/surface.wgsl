// The parts of a Blinn-Phong surface that its main pass and its prepass both need.
#define_import_path bevy_texel::blinn_phong_surface

#import bevy_pbr::mesh_types::MESH_FLAGS_SIGN_DETERMINANT_MODEL_3X3_BIT
#import bevy_texel::{
    bindings as maps,
    bindings::{Coordinates, SECOND_UV_SET, material, read_map},
    geometry,
    sampling,
}

struct Fragment {
    // The position less the camera's, which keeps derivatives precise far from the origin.
    offset: vec3<f32>,
    to_viewer: vec3<f32>,
    normal: vec3<f32>,
    tangent: vec4<f32>,
    first: Coordinates,
    second: Coordinates,
    color: vec4<f32>,
    // -1 on the back of a double-sided surface.
    side: f32,
}

fn coordinates(in: Fragment, code: u32) -> Coordinates {
    if (code & SECOND_UV_SET) != 0u {
        return in.second;
    }
    return in.first;
}

// A mirrored mesh, and a mirror's camera, each swap front and back.
fn side_of(is_front: bool, mesh_flags: u32) -> f32 {
#ifdef DOUBLE_SIDED
    let upright = (mesh_flags & MESH_FLAGS_SIGN_DETERMINANT_MODEL_3X3_BIT) != 0u;
    return select(-1.0, 1.0, (is_front == upright) != (#{DOUBLE_SIDED} == 2));
#else
    return 1.0;
#endif
}

fn base_color(in: Fragment) -> vec4<f32> {
    var color = material.diffuse * in.color;
#ifdef DIFFUSE_MAP
    let code = #{DIFFUSE_MAP}u;
    color *= read_map(maps::diffuse_map, maps::diffuse_sampler, coordinates(in, code), code, material.maps[0]);
#endif
    return color;
}

// The normal of the front, before any map.
fn base_normal(in: Fragment) -> vec3<f32> {
#ifdef FACE_NORMALS
    return geometry::face_normal(in.offset, in.to_viewer) * in.side;
#else
    return normalize(in.normal);
#endif
}

#ifdef BUMP_MAP
fn height(at: Coordinates, step: vec2<f32>) -> f32 {
    let moved = Coordinates(at.uv + step, at.gradient);
    return read_map(maps::bump_map, maps::bump_sampler, moved, #{BUMP_MAP}u, material.maps[5]).r;
}

// Differences are taken in the texture, not between pixels, which would give 2×2 blocks.
fn bump_slope(in: Fragment, base: vec3<f32>) -> vec3<f32> {
    let at = coordinates(in, #{BUMP_MAP}u);
    let unnormalized = (#{BUMP_MAP}u & sampling::UNNORMALIZED) != 0u;
    let texel = select(1.0 / sampling::size_of(maps::bump_map), vec2(1.0), unnormalized);
    let step = max(texel, 0.5 * fwidth(at.gradient));
    let rise = vec2(
        height(at, vec2(step.x, 0.0)) - height(at, vec2(-step.x, 0.0)),
        height(at, vec2(0.0, step.y)) - height(at, vec2(0.0, -step.y)),
    );
    return geometry::uv_gradients(in.offset, base, at.gradient) * (rise / step * (0.5 * material.bump_depth));
}
#endif

// The normal of the side that is seen, with the normal and bump maps.
fn mapped_normal(in: Fragment, base: vec3<f32>) -> vec3<f32> {
    var normal = base;
#ifdef NORMAL_MAP
    let code = #{NORMAL_MAP}u;
    let at = coordinates(in, code);
    let texel = read_map(maps::normal_map, maps::normal_sampler, at, code, material.maps[4]);
    let direction = maps::decode_normal(texel.rgb, material.normal);
#ifdef MESH_TANGENTS
    // MikkTSpace asks for the interpolated vectors as they are, not normalised.
    let frame = mat3x3(in.tangent.xyz, cross(in.normal, in.tangent.xyz) * in.tangent.w, in.normal);
    var turned = direction.xy;
#ifdef TURNED_UVS
    // The mesh's tangents follow its own UVs, and the picture has been turned against them.
    let m = material.uv.matrix;
    turned = vec2(dot(normalize(m.xy), direction.xy * vec2(1.0, -1.0)), dot(normalize(m.zw), direction.xy * vec2(-1.0, 1.0)));
#endif
    normal = normalize(frame * vec3(turned, direction.z));
#else
    normal = normalize(geometry::tangent_frame(geometry::uv_gradients(in.offset, base, at.gradient), base) * direction);
#endif
#endif
#ifdef BUMP_MAP
    normal = geometry::tilted(normal, base, bump_slope(in, base));
#endif
    return normal * in.side;
}
