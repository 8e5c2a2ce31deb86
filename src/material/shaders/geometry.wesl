// The way to the viewer, and normals and tangents from screen-space derivatives.

import bevy_pbr::render::mesh_view_bindings::view;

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

// How far interpolation may have rounded a UV. Small ones get a wider allowance, which would hide
// whole texels among large ones.
fn rounding_of(largest: f32) -> f32 {
    return 4.8e-7 * largest + min(2e-6 * largest, 2e-5);
}

// One corner of the pixel's triangle, from flat varyings.
struct Corner {
    position: vec3<f32>,
    uv: vec2<f32>,
}

// As `uv_gradients`, but calm where UVs change so little from pixel to pixel that rounding shows.
// On a ground of many tiles, the long way from a corner gives the gradients, provided that texels are
// square. Where the UVs collapse to a line or a point, the gradients are 0.
fn steady_uv_gradients(position: vec3<f32>, normal: vec3<f32>, uv: vec2<f32>, corner: Corner) -> mat2x3<f32> {
    var gradients = uv_gradients(position, normal, uv);
    let steps = mat2x3(dpdx(position), dpdy(position));
    let d = mat2x2(dpdx(uv), dpdy(uv));
    let largest = max(abs(uv), abs(corner.uv));
    let noise = rounding_of(max(largest.x, largest.y));
    let area = abs(d[0].x * d[1].y - d[0].y * d[1].x);
    let area_noise = noise * dot(abs(d[0]) + abs(d[1]), vec2(1.0));
    if area <= 100.0 * area_noise {
        var has_area = area > area_noise;
        let way = position - corner.position - normal * dot(position - corner.position, normal);
        let along = way / max(dot(way, way), 1e-30);
        let rise = uv - corner.uv;
        let known = mat2x3(along * rise.x, along * rise.y);
        let assumed = mat2x3(cross(normal, along) * rise.y, cross(normal, along) * -rise.x);
        let upright = misfit(known + assumed, steps, d);
        let mirrored = misfit(known - assumed, steps, d);
        if min(upright, mirrored) <= noise {
            gradients = known + assumed * select(1.0, -1.0, 2.0 * mirrored < upright);
            has_area = length(rise) > 4.0 * noise;
        }
        gradients *= f32(has_area);
    }
    return gradients;
}

// How far these gradients are from giving the derivatives `d` over the `steps` to the next pixels.
fn misfit(gradients: mat2x3<f32>, steps: mat2x3<f32>, d: mat2x2<f32>) -> f32 {
    let worst = max(abs(steps[0] * gradients - d[0]), abs(steps[1] * gradients - d[1]));
    return max(worst.x, worst.y);
}

// The variance of a normal's angle over one pixel, along each axis. A box of one pixel would give a
// 24th, but a highlight that narrow still falls between the pixels' centres.
fn spread_in_pixel(normal: vec3<f32>) -> f32 {
    let dx = dpdx(normal);
    let dy = dpdy(normal);
    return (dot(dx, dx) + dot(dy, dy)) / 10.0;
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
