// The way to the viewer, and normals and tangents from screen-space derivatives.
#define_import_path bevy_texel::geometry

#import bevy_pbr::mesh_view_bindings::view

fn is_orthographic() -> bool {
    return view.clip_from_view[3].w == 1.0;
}

// `offset` is a position less the camera's.
fn direction_to_viewer(offset: vec3<f32>) -> vec3<f32> {
    return normalize(select(-offset, view.world_from_view[2].xyz, is_orthographic()));
}

// The triangle's normal, on the viewer's side.
fn face_normal(position: vec3<f32>, to_viewer: vec3<f32>) -> vec3<f32> {
    // Normalised first, or the product underflows on a small, near triangle.
    let normal = normalize(cross(normalize(dpdy(position)), normalize(dpdx(position))));
    return select(normal, -normal, dot(normal, to_viewer) < 0.0);
}

// How fast u and v grow along the surface, per world unit.
fn uv_gradients(position: vec3<f32>, normal: vec3<f32>, uv: vec2<f32>) -> mat2x3<f32> {
    let across = dpdx(position);
    let x = cross(dpdy(position), normal);
    let y = cross(normal, across);
    let area = dot(across, x);
    let scale = select(1.0 / area, 0.0, abs(area) < 1e-30);
    let dx = dpdx(uv) * scale;
    let dy = dpdy(uv) * scale;
    return mat2x3(x * dx.x + y * dy.x, x * dx.y + y * dy.y);
}

// Right, up and out in the picture that is mapped onto the surface. V runs down the picture.
fn tangent_frame(gradients: mat2x3<f32>, normal: vec3<f32>) -> mat3x3<f32> {
    let up = -gradients[1] * inverseSqrt(max(dot(gradients[1], gradients[1]), 1e-30));
    let right = cross(up, normal);
    return mat3x3(select(right, -right, dot(right, gradients[0]) < 0.0), up, normal);
}

// The normal of a surface raised by heights that grow by `slope` per world unit.
fn tilted(normal: vec3<f32>, base: vec3<f32>, slope: vec3<f32>) -> vec3<f32> {
    return normalize(normal - slope * dot(normal, base));
}
