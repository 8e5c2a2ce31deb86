//! Checks on pictures.

use std::path::Path;

use bevy::math::UVec2;
use bevy_texel::cli::Picture;

use crate::harness::{CELL, grey};

fn distance(a: [u8; 4], b: [u8; 4]) -> u8 {
    (0..3)
        .map(|channel| a[channel].abs_diff(b[channel]))
        .max()
        .unwrap()
}

pub trait Checks {
    /// A pixel of a cell.
    fn within(&self, cell: u32, x: u32, y: u32) -> [u8; 4];
    fn middle(&self, cell: u32) -> [u8; 4] {
        self.within(cell, CELL / 2, CELL / 2)
    }
    fn crop(&self, cell: u32) -> Picture {
        let pixels = (0..CELL * CELL).map(|index| self.within(cell, index % CELL, index / CELL));
        Picture {
            size: UVec2::splat(CELL),
            pixels: pixels.collect(),
        }
    }
    /// Compares each pixel for which `expected` has a value; a failure saves the pictures.
    #[track_caller]
    fn assert_matches(
        &self,
        what: &str,
        tolerance: u8,
        expected: impl Fn(u32, u32) -> Option<[u8; 4]>,
    );
    #[track_caller]
    fn assert_like(&self, what: &str, tolerance: u8, other: &Picture) {
        self.assert_matches(what, tolerance, |x, y| Some(other.at(x, y)));
    }
    #[track_caller]
    fn assert_all(&self, what: &str, tolerance: u8, color: [u8; 4]) {
        self.assert_matches(what, tolerance, |_, _| Some(color));
    }
    /// The pixels that do not have this colour.
    fn unlike(&self, color: [u8; 4]) -> Vec<UVec2>;
    /// The mean difference of the colour channels at these pixels, in steps of 255.
    fn mean_difference(&self, other: &Picture, pixels: &[UVec2]) -> f32;
    /// The share of pixels that differ by more than `tolerance`.
    fn share_unlike(&self, other: &Picture, tolerance: u8) -> f32;
}

impl Checks for Picture {
    fn unlike(&self, color: [u8; 4]) -> Vec<UVec2> {
        let all = (0..self.size.y).flat_map(|y| (0..self.size.x).map(move |x| UVec2::new(x, y)));
        all.filter(|at| self.at(at.x, at.y) != color).collect()
    }

    fn mean_difference(&self, other: &Picture, pixels: &[UVec2]) -> f32 {
        assert!(!pixels.is_empty());
        let pairs = pixels
            .iter()
            .map(|at| (self.at(at.x, at.y), other.at(at.x, at.y)));
        let steps = pairs.flat_map(|(own, other)| {
            (0..3).map(move |channel| own[channel].abs_diff(other[channel]))
        });
        steps.map(f32::from).sum::<f32>() / (3 * pixels.len()) as f32
    }

    fn within(&self, cell: u32, x: u32, y: u32) -> [u8; 4] {
        let columns = self.size.x / CELL;
        self.at(cell % columns * CELL + x, cell / columns * CELL + y)
    }

    fn assert_matches(
        &self,
        what: &str,
        tolerance: u8,
        expected: impl Fn(u32, u32) -> Option<[u8; 4]>,
    ) {
        let place = |index: usize| (index as u32 % self.size.x, index as u32 / self.size.x);
        let wanted: Vec<_> = (0..self.pixels.len())
            .map(place)
            .map(|(x, y)| expected(x, y))
            .collect();
        assert!(
            wanted.iter().any(Option::is_some),
            "{what}: no pixel was checked"
        );
        let errors = self
            .pixels
            .iter()
            .zip(&wanted)
            .map(|(got, wanted)| wanted.map_or(0, |wanted| distance(*got, wanted)));
        let errors: Vec<_> = errors.collect();
        let worst = (0..errors.len())
            .max_by_key(|index| errors[*index])
            .unwrap();
        if errors[worst] > tolerance {
            let name = what.replace(|c: char| !c.is_alphanumeric(), "_");
            let stem = Path::new(env!("CARGO_TARGET_TMPDIR")).join(&name[..name.len().min(120)]);
            self.save(&stem.with_extension("actual.png")).unwrap();
            let pixels = errors
                .iter()
                .map(|error| grey(error.saturating_mul(8)))
                .collect();
            Picture {
                size: self.size,
                pixels,
            }
            .save(&stem.with_extension("difference.png"))
            .unwrap();
            let (got, wanted) = (self.pixels[worst], wanted[worst].unwrap());
            panic!(
                "{what}: {:?} is {got:?}, not {wanted:?}; see {}.*.png",
                place(worst),
                stem.display()
            );
        }
    }

    fn share_unlike(&self, other: &Picture, tolerance: u8) -> f32 {
        let unlike = self
            .pixels
            .iter()
            .zip(&other.pixels)
            .filter(|(a, b)| distance(**a, **b) > tolerance);
        unlike.count() as f32 / self.pixels.len() as f32
    }
}

#[track_caller]
pub fn assert_near(got: [u8; 4], wanted: [u8; 4], tolerance: u8) {
    assert!(
        distance(got, wanted) <= tolerance,
        "{got:?} is not {wanted:?}"
    );
}
