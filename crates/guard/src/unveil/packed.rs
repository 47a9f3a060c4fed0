//! Finds what is packed in some bytes. It goes by signatures wherever they are, not by an archive's own directory,
//! since a decoded block has noise around it and a directory need not list every member.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use lazy_regex::{bytes_regex, bytes_regex_is_match};

use super::pdf;

const MAX_MEMBER_BYTES: usize = 256 << 20;
/// Enough for xz -9 and zstd -19.
const MAX_WINDOW_BYTES: u32 = 80 << 20;
/// What starting a decompressor costs, so that a run of false signatures also comes to an end.
const COST_OF_A_TRY: usize = 256;
/// Noise inflates to a few bytes now and then. A cut stream that gave this many was real.
const MIN_BROKEN_BYTES: usize = 32;
const ZIP_HEADER_BYTES: usize = 30;
const TAR_MAGIC: Range<usize> = 257..262;

pub(super) struct Member<'a> {
    pub kind: &'static str,
    /// Where it lies in what holds it.
    pub bytes: Range<usize>,
    pub content: Option<Cow<'a, [u8]>>,
    pub is_whole: bool,
}

/// Whether a span can be cut out and leave a file that still works.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none() && !is_container(bytes)
}

pub(super) fn is_container(bytes: &[u8]) -> bool {
    is_tar(bytes)
        || bytes_regex_is_match!(
            r"(?-u)^(%PDF-|PK\x03\x04|PK\x05\x06|\x1f\x8b\x08|BZh.1AY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd|\x78[\x01\x9c\xda])",
            bytes
        )
}

/// A PDF, Office or OpenDocument file.
pub(crate) fn is_document(bytes: &[u8]) -> bool {
    bytes_regex_is_match!(r"(?s-u)^(%PDF-|PK\x03\x04(.{26}mimetype|.*\[Content_Types\]\.xml))", bytes)
}

impl Member<'_> {
    /// Whether it is one of the parts that an office program puts in every document.
    pub(super) fn is_boilerplate(&self, archive: &[u8]) -> bool {
        bytes_regex_is_match!(
            r"(?sx-u)^PK\x03\x04.{26}(docProps/|customXml/|\w+/theme/|ppt/(slideLayouts|\w+Masters|printerSettings)/
            |(word/|xl/)?(styles|settings|fontTable|numbering|meta\.xml))",
            &archive[self.bytes.clone()]
        )
    }
}

fn is_tar(bytes: &[u8]) -> bool {
    bytes.get(TAR_MAGIC) == Some(b"ustar") && bytes.contains(&0)
}

pub(super) fn next_signature(bytes: &[u8], from: usize) -> Option<usize> {
    let signatures = bytes_regex!(
        r"(?-u)%PDF-|PK\x03\x04|\x1f\x8b\x08|BZh.1AY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd|\x78[\x01\x5e\x9c\xda]"
    );
    signatures.find_at(bytes, from).map(|signature| signature.start())
}

/// What is unpacked is taken from `room`.
pub(super) fn members<'a>(bytes: &'a [u8], room: &mut usize) -> Vec<Member<'a>> {
    let (mut members, mut place) = if is_tar(bytes) { tar_members(bytes) } else { (Vec::new(), 0) };
    while let Some(start) = next_signature(bytes, place) {
        let unread = |kind| Member { kind, bytes: start..bytes.len(), content: None, is_whole: false };
        let Some(left) = room.checked_sub(COST_OF_A_TRY) else {
            members.push(unread("compressed"));
            break;
        };
        *room = left;
        if bytes[start] == b'%'
            && let Some(parts) = pdf::parts(&bytes[start..], room)
        {
            let member =
                |content: Option<Vec<u8>>| Member { content: content.map(Cow::Owned), is_whole: true, ..unread("pdf") };
            members.extend(parts.into_iter().map(member));
            // What follows the document is no part of it.
            place = memchr::memmem::rfind(&bytes[start..], b"%%EOF").map_or(start + 1, |end| start + end);
            continue;
        }
        let member = unpack(bytes, start, room);
        place = member.as_ref().map_or(0, |member| member.bytes.end).max(start + 1);
        members.extend(member.or_else(|| (start == 0 && bytes[0] != b'x').then(|| unread("archive"))));
    }
    members
}

/// Also where the members end.
fn tar_members(bytes: &[u8]) -> (Vec<Member<'_>>, usize) {
    let mut archive = tar::Archive::new(bytes);
    let entries = archive.entries().into_iter().flat_map(|entries| entries.raw(true)).map_while(Result::ok);
    let members: Vec<Member<'_>> = (entries.filter(|entry| entry.header().entry_type().is_file() && entry.size() > 0))
        .map(|entry| {
            let within = |place: u64| place.min(bytes.len() as u64) as usize;
            let range =
                within(entry.raw_file_position() - 1)..within(entry.raw_file_position().saturating_add(entry.size()));
            Member {
                kind: "tar",
                content: bytes.get(range.start + 1..range.end).map(Cow::Borrowed),
                bytes: range,
                is_whole: true,
            }
        })
        .collect();
    let end = members.last().map_or(0, |member| member.bytes.end);
    (members, end)
}

fn unpack<'a>(bytes: &'a [u8], start: usize, room: &mut usize) -> Option<Member<'a>> {
    let mut rest = &bytes[start..];
    let (kind, mut reader): (_, Box<dyn Read + '_>) = match rest[0] {
        b'P' => {
            let header = rest.get(..ZIP_HEADER_BYTES)?;
            let field = |at: usize| usize::from(u16::from_le_bytes([header[at], header[at + 1]]));
            let (is_encrypted, method, size) = (field(6) & 1 == 1, field(8), field(18) | field(20) << 16);
            rest = rest.get(ZIP_HEADER_BYTES + field(26) + field(28)..)?;
            match (is_encrypted, method) {
                (false, 0) => ("zip", Box::new((&mut rest).take(size as u64))),
                (false, 8) => ("zip", Box::new(DeflateDecoder::new(&mut rest))),
                (false, 12) => ("zip", Box::new(bzip2::bufread::BzDecoder::new(&mut rest))),
                _ => {
                    return Some(Member {
                        kind: "zip",
                        bytes: start..start + ZIP_HEADER_BYTES,
                        content: None,
                        is_whole: false,
                    });
                }
            }
        }
        0x1f => ("gzip", Box::new(GzDecoder::new(&mut rest))),
        0x78 => ("zlib", Box::new(ZlibDecoder::new(&mut rest))),
        b'B' => ("bzip2", Box::new(bzip2::bufread::BzDecoder::new(&mut rest))),
        0xfd => ("xz", Box::new(lzma_rust2::XzReader::new_mem_limit(&mut rest, false, MAX_WINDOW_BYTES >> 10))),
        0x28 => {
            let decoder =
                ruzstd::decoding::StreamingDecoder::new_with_max_window_size(&mut rest, MAX_WINDOW_BYTES.into());
            ("zstd", Box::new(decoder.ok()?))
        }
        _ => return None,
    };
    let (mut content, limit) = (Vec::new(), MAX_MEMBER_BYTES.min(*room));
    let has_ended = reader.by_ref().take(limit as u64).read_to_end(&mut content).is_ok();
    drop(reader);
    let end = bytes.len() - rest.len();
    // A stream that is read far and gives nothing has a cost too.
    *room = room.saturating_sub(content.len().max(end - start));
    let is_whole = has_ended && content.len() < limit;
    (has_ended || kind == "zip" || content.len() >= MIN_BROKEN_BYTES).then(|| Member {
        kind,
        bytes: start..end.max(start + 1),
        content: Some(content.into()),
        is_whole,
    })
}
