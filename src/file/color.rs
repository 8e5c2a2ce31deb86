//! Colours in files: `"#rrggbb"`, sRGB numbers, or numbers in a named space. The last two make
//! it possible to write any colour exactly.

use bevy::{
    color::{Okhsla, Okhsva, Okhwba},
    prelude::*,
};
use ron2::ast::Expr;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{schema::same_name, syntax};

pub(super) const FORMS: &str =
    "a colour, \"#rrggbb\" or \"#rrggbbaa\", or three or four sRGB numbers, as in (1, 0.5, 0)";

macro_rules! spaces {
    ($($space:ident),*) => {
        /// A colour as serde writes it.
        #[derive(Serialize, Deserialize)]
        enum Numbers {
            $($space(f32, f32, f32, f32)),*
        }

        pub(super) fn split(color: Color) -> (&'static str, [f32; 4]) {
            match color {
                $(Color::$space(color) => (stringify!($space), color.to_f32_array())),*
            }
        }

        fn join(space: &str, numbers: [f32; 4]) -> Option<Color> {
            $(if same_name(space, stringify!($space)) {
                return Some($space::from_f32_array(numbers).into());
            })*
            None
        }

        pub(crate) fn serialize<S: Serializer>(color: &Color, to: S) -> Result<S::Ok, S::Error> {
            let [a, b, c, alpha] = split(*color).1;
            match color {
                $(Color::$space(_) => Numbers::$space(a, b, c, alpha).serialize(to)),*
            }
        }

        pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Color, D::Error> {
            Ok(match Numbers::deserialize(from)? {
                $(Numbers::$space(a, b, c, alpha) => $space::from_f32_array([a, b, c, alpha]).into()),*
            })
        }
    };
}
spaces!(
    Srgba, LinearRgba, Hsla, Hsva, Hwba, Laba, Lcha, Oklaba, Oklcha, Xyza, Okhsla, Okhsva, Okhwba
);

/// The error is the rest of a sentence that starts with the field's name.
pub(crate) fn parse(expr: &Expr) -> Result<Color, String> {
    let malformed = || format!("takes {FORMS}");
    if let Some(text) = syntax::string(expr) {
        return Srgba::hex(text.trim())
            .map(Color::from)
            .map_err(|_| malformed());
    }
    let named = syntax::named(expr);
    let parts = named.as_ref().map(|named| named.1.clone());
    let parts = parts.or_else(|| syntax::tuple(expr)).unwrap_or_default();
    let numbers = parts
        .into_iter()
        .map(|part| syntax::number::<f32>(part).filter(|n| n.is_finite()));
    let numbers = match numbers.collect::<Option<Vec<_>>>().as_deref() {
        Some(&[a, b, c]) => [a, b, c, 1.0],
        Some(&[a, b, c, alpha]) => [a, b, c, alpha],
        _ => return Err(malformed()),
    };
    match named {
        Some((space, _)) => join(space, numbers).ok_or_else(malformed),
        // (255, 128, 0) would otherwise be a blinding white.
        None if !numbers.iter().all(|number| (0.0..=1.0).contains(number)) => Err(
            "takes sRGB numbers from 0 to 1; for a colour brighter than white write `Srgba(…)`"
                .into(),
        ),
        None => Ok(Srgba::from_f32_array(numbers).into()),
    }
}

/// The shortest of the forms that reads back as `color`.
pub(crate) fn text(color: Color) -> String {
    let (space, numbers) = split(color);
    let hex = color.to_srgba().to_hex().to_lowercase();
    if Srgba::hex(&hex).is_ok_and(|read| Color::from(read) == color) {
        return format!("\"{hex}\"");
    }
    let is_plain = space == "Srgba" && numbers.iter().all(|n| (0.0..=1.0).contains(n));
    let shown = &numbers[..if numbers[3] == 1.0 { 3 } else { 4 }];
    let shown: Vec<_> = shown.iter().map(f32::to_string).collect();
    format!(
        "{}({})",
        if is_plain { "" } else { space },
        shown.join(", ")
    )
}

/// The colour in a field of any of the types that hold one.
pub(crate) fn of(value: &dyn PartialReflect) -> Option<Color> {
    let linear = || Some((*value.try_downcast_ref::<LinearRgba>()?).into());
    let srgb = || Some((*value.try_downcast_ref::<Srgba>()?).into());
    value
        .try_downcast_ref()
        .copied()
        .or_else(linear)
        .or_else(srgb)
}
