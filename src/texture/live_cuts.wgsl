// Copies one square of a stack. Each triangle of the draw's range stands for one square.
@group(0) @binding(0) var stack: texture_2d<f32>;

struct Varyings {
    @builtin(position) position: vec4<f32>,
    @location(0) @interpolate(flat) square: u32,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Varyings {
    let corner = vec2(f32(index % 3u == 1u), f32(index % 3u == 2u));
    return Varyings(vec4(corner * 4.0 - 1.0, 0.0, 1.0), index / 3u);
}

@fragment
fn fragment(in: Varyings) -> @location(0) vec4<f32> {
    return textureLoad(stack, vec2<u32>(in.position.xy) + vec2(0u, in.square * textureDimensions(stack).x), 0);
}
