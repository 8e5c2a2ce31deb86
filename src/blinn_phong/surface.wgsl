// A point on a Blinn-Phong surface, and its normal. The constants for `has` come from `render.rs`.
#define_import_path bevy_texel::blinn_phong_surface

#import bevy_pbr::mesh_types::MESH_FLAGS_SIGN_DETERMINANT_MODEL_3X3_BIT
#import bevy_texel::{
    blinn_phong_bindings as bindings,
    blinn_phong_bindings::material,
    geometry,
    maps,
    maps::{Coordinates, Uvs},
}

struct SurfacePoint {
    // In world space.
    position: vec3<f32>,
    // The position less the camera's.
    offset: vec3<f32>,
    to_viewer: vec3<f32>,
    normal: vec3<f32>,
    tangent: vec4<f32>,
    // After the material's UV transform.
    uvs: Uvs,
    // The diffuse colour times the vertex colours and the tint.
    color: vec4<f32>,
    // -1 on the back of a double-sided surface.
    side: f32,
}

// The material's features, as the vertex stage has passed them on.
var<private> passed_features: u32;

// WebGPU wants a branch round a texture lookup to depend on uniforms alone. But Mesa 22 can crash
// on a branch that depends on the material's uniform alone.
fn has(feature: u32) -> bool {
#ifdef BINDLESS
    return (passed_features & feature) != 0u;
#else ifdef OLD_LAVAPIPE
    return (passed_features & feature) != 0u;
#else
    return (material.features & feature) != 0u;
#endif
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

// The normal of the front, before any map.
fn front_normal(in: SurfacePoint) -> vec3<f32> {
#ifdef FACE_NORMALS
    return geometry::face_normal(in.offset, in.to_viewer) * in.side;
#else
    return normalize(in.normal);
#endif
}

#ifdef BUMP_MAP
fn height(at: Coordinates, step: vec2<f32>) -> f32 {
    let moved = Coordinates(at.uv + step, at.gradient);
    return bindings::read_bump_map_at(moved).r;
}

// Differences are taken in the texture, not between pixels, which would give 2×2 blocks.
fn bump_slope(in: SurfacePoint, base: vec3<f32>) -> vec3<f32> {
    let at = bindings::bump_map_coordinates(in.uvs);
    let step = max(1.0 / bindings::size_of_bump_map(), 0.5 * fwidth(at.gradient));
    let rise = vec2(
        height(at, vec2(step.x, 0.0)) - height(at, vec2(-step.x, 0.0)),
        height(at, vec2(0.0, step.y)) - height(at, vec2(0.0, -step.y)),
    );
    return geometry::uv_gradients(in.offset, base, at.gradient) * (rise / step * (0.5 * material.bump_depth));
}
#endif

// The normal of the side that is seen, with the normal and bump maps.
fn mapped_normal(in: SurfacePoint, base: vec3<f32>) -> vec3<f32> {
    var normal = base;
#ifdef NORMAL_MAP
    let at = bindings::normal_map_coordinates(in.uvs);
    let direction = maps::decode_normal(bindings::read_normal_map_at(at).rgb, material.normal);
#ifdef MESH_TANGENTS
    // MikkTSpace asks for the interpolated vectors as they are, not normalised.
    let frame = mat3x3(in.tangent.xyz, cross(in.normal, in.tangent.xyz) * in.tangent.w, in.normal);
    var turned = direction.xy;
    if has(TURNS_NORMALS) {
        // The mesh's tangents follow its own UVs, and the picture has been turned against them.
        let m = bindings::normal_map_matrix() * maps::matrix_of(bindings::stored().uv.matrix);
        turned = vec2(dot(normalize(m[0]), direction.xy * vec2(1.0, -1.0)), dot(normalize(m[1]), direction.xy * vec2(-1.0, 1.0)));
    }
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
