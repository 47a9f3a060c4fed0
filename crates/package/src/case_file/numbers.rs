//! Numbers as spreadsheets write them: with either decimal mark, with thousands apart, or as money.

use lazy_regex::{regex_captures, regex_is_match};
use serde_json::Value;

use crate::make_canonical;

/// The decimal mark, if the file shows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Notation {
    Point,
    Comma,
    /// No number shows it, but the separator goes with a decimal point.
    LikelyPoint,
    Unknown,
}

/// A number without its sign and decoration.
struct Figure {
    is_negative: bool,
    digits: String,
    is_percentage: bool,
}

impl Figure {
    fn of(text: &str) -> Option<Self> {
        let (_, open, before, after, digits, unit, close) = regex_captures!(
            r"^(\(?)([-−+]?)\p{Sc}?\s?([-−]?)([0-9.,][0-9.,\s'’]{0,40}?(?:[eE][-+]?[0-9]+)?)\s?(\p{Sc}|%)?(\)?)$",
            text
        )?;
        let is_spaced_well = regex_is_match!(r"^[^\s'’]+$|^[0-9]{1,3}([\s'’][0-9]{3})+([.,][0-9]+)?$", digits);
        (is_spaced_well && open.len() == close.len()).then(|| Self {
            is_negative: !open.is_empty() || !after.is_empty() || matches!(before, "-" | "−"),
            digits: digits.chars().filter(|it| it.is_ascii_graphic() && *it != '\'').collect(),
            is_percentage: unit == "%",
        })
    }

    /// Its value with a decimal point, and with a decimal comma.
    fn readings(&self) -> [Option<Value>; 2] {
        let swapped = self
            .digits
            .chars()
            .map(|it| {
                if it == '.' {
                    ','
                } else if it == ',' {
                    '.'
                } else {
                    it
                }
            })
            .collect();
        [self.digits.clone(), swapped].map(|digits: String| {
            let is_grouped_well =
                regex_is_match!(r"^([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})(\.[0-9]*)?([eE].*)?$", &digits);
            let sign = if self.is_negative { "-" } else { "" };
            let bare = format!("{sign}{}{}", digits.replace(',', ""), if self.is_percentage { "e-2" } else { "" });
            let float = || bare.parse().ok().and_then(serde_json::Number::from_f64).map(Value::from);
            let mut value = bare.parse::<i64>().ok().map(Value::from).or_else(float).filter(|_| is_grouped_well)?;
            make_canonical(&mut value);
            Some(value)
        })
    }
}

impl Notation {
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a str>, separator: u8) -> Self {
        let (mut has_point, mut has_comma) = (false, false);
        for [point, comma] in
            cells.filter(|cell| cell.contains(['.', ','])).filter_map(Figure::of).map(|it| it.readings())
        {
            has_point |= point.is_some() && comma.is_none();
            has_comma |= comma.is_some() && point.is_none();
        }
        match (has_point, has_comma) {
            (true, false) => Self::Point,
            (false, true) => Self::Comma,
            (false, false) if separator != b';' => Self::LikelyPoint,
            _ => Self::Unknown,
        }
    }

    /// `None` if it is no number. `is_share` is for a field that goes up to 1.
    pub(super) fn parse(self, text: &str, is_whole: bool, is_share: bool) -> Result<Option<Value>, String> {
        let Some(figure) = Figure::of(text) else { return Ok(None) };
        if figure.is_percentage && !is_share {
            return Err(format!("{text:?} could be a share of 1 or of 100. Write the number without its %"));
        }
        match (figure.readings(), self) {
            ([Some(point), Some(comma)], _) if point == comma => Ok(Some(point)),
            ([only, None] | [None, only], _) | ([only, _], Self::Point) | ([_, only], Self::Comma) => Ok(only),
            // Nobody writes a whole number as 1.000.
            ([Some(point), _], Self::LikelyPoint) if text.contains('.') && !(is_whole && point.is_i64()) => {
                Ok(Some(point))
            }
            ([Some(point), Some(comma)], _) if is_whole && point.is_i64() != comma.is_i64() => {
                Ok(Some(if point.is_i64() { point } else { comma }))
            }
            _ => Err(format!(
                "{text:?} could have a decimal mark or a mark of thousands. Write it without thousands marks, or with \
                 another digit"
            )),
        }
    }
}

pub(super) fn is_number(text: &str) -> bool {
    Figure::of(text).is_some()
}
