//! What a zone is made of, by which most decoders can be ruled out.
//!
//! These are counts and never shares, so that one encoding is not hidden by another beside it.

#[derive(Default)]
pub(super) struct Census {
    pub letters: usize,
    pub digits: usize,
    /// Capitals that follow a letter or a digit.
    pub inner_capitals: usize,
    /// Places where a letter and a digit touch.
    pub mixed: usize,
    /// Runs of three digits, as every letter's code is in octal.
    pub triples: usize,
    /// The longest runs: of zeros and ones, and of letters and digits.
    pub longest_bits: usize,
    pub longest_word: usize,
    pub has_tag: bool,
}

impl Census {
    pub(super) fn of(zone: &[u8]) -> Self {
        let (mut census, mut bits, mut word, mut number) = (Self::default(), 0, 0, 0);
        for (before, byte) in [b' '].iter().chain(zone).zip(zone) {
            let (is_digit, is_alphanumeric) = (byte.is_ascii_digit(), byte.is_ascii_alphanumeric());
            let is_inner = is_alphanumeric && word > 0;
            bits = if matches!(byte, b'0' | b'1') { bits + 1 } else { 0 };
            word = if is_alphanumeric { word + 1 } else { 0 };
            number = if is_digit { number + 1 } else { 0 };
            census.letters += usize::from(byte.is_ascii_alphabetic());
            census.digits += usize::from(is_digit);
            census.inner_capitals += usize::from(is_inner && byte.is_ascii_uppercase());
            census.mixed += usize::from(is_inner && before.is_ascii_digit() != is_digit);
            census.triples += usize::from(is_digit && number % 3 == 0);
            census.longest_bits = census.longest_bits.max(bits);
            census.longest_word = census.longest_word.max(word);
            census.has_tag |= *byte == b'<';
        }
        census
    }
}
