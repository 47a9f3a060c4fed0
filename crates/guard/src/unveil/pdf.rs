//! The readable parts of a PDF: its pages' text, its other strings, and its streams.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lopdf::{Dictionary, Document, LoadOptions, Object, dictionary};

const MAX_PAGES: usize = 5_000;
/// Parsed, a page's content takes many times its size.
const MAX_PAGE_BYTES: usize = 16 << 20;

/// A part is `None` if it cannot be read, like an image. The whole is `None` if this is no PDF after all.
pub(super) fn parts(bytes: &[u8], room: &mut usize) -> Option<Vec<Option<Vec<u8>>>> {
    *room = room.checked_sub(bytes.len())?;
    // The file comes from a sandbox, and the parser is not ours.
    catch_unwind(AssertUnwindSafe(|| read(bytes, room))).ok()?
}

/// What a reader sees, without the fonts and metadata that many documents share.
pub(super) fn page_text(bytes: &[u8], room: &mut usize) -> Option<Vec<u8>> {
    parts(bytes, room)?.into_iter().flatten().next_back()
}

/// The pages' text is the last readable part.
fn read(bytes: &[u8], room: &mut usize) -> Option<Vec<Option<Vec<u8>>>> {
    let options = LoadOptions { max_decompressed_size: Some(MAX_PAGE_BYTES.min(*room)), ..Default::default() };
    let mut document = Document::load_mem_with_options(bytes, options).ok()?;
    let (mut parts, mut strings) = (Vec::new(), Vec::new());
    for object in document.objects.values() {
        add_strings(object, &mut strings);
        let Ok(stream) = object.as_stream() else { continue };
        let content = take(room, |limit| stream.get_plain_content_with_limit(limit));
        let is_named =
            |key: &[u8], name: &[u8]| stream.dict.get(key).and_then(Object::as_name).is_ok_and(|it| it == name);
        if is_named(b"Subtype", b"Image") {
            parts.push(None);
        } else if is_named(b"Type", b"EmbeddedFile") {
            parts.push(content);
        } else {
            // Fonts and colour profiles are searched too, but must not count as unreadable files.
            parts.push(content.map(|content| content.into_iter().map(|byte| byte.max(1)).collect()));
        }
    }
    parts.push(Some(strings));
    parts.extend(add_forms_as_pages(&mut document).is_err().then_some(None));
    add_pages(&document, room, &mut parts);
    parts.extend(document.is_encrypted().then_some(None));
    Some(parts)
}

/// A failure costs all that was allowed, as that much may have been unpacked.
fn take(room: &mut usize, unpack: impl FnOnce(usize) -> lopdf::Result<Vec<u8>>) -> Option<Vec<u8>> {
    let limit = MAX_PAGE_BYTES.min(*room);
    let content = unpack(limit);
    *room -= match &content {
        Ok(content) => content.len().min(limit),
        Err(lopdf::Error::Decompress(lopdf::DecompressError::MemoryLimitExceeded { .. })) => limit,
        Err(_) => 0,
    };
    content.ok()
}

/// Text is only read from pages, and a page may draw all of its own through forms.
fn add_forms_as_pages(document: &mut Document) -> lopdf::Result<()> {
    let root = document.catalog()?.get(b"Pages")?.as_reference()?;
    let streams = document.objects.iter().filter_map(|(id, object)| Some((*id, &object.as_stream().ok()?.dict)));
    let forms =
        streams.filter(|(_, it)| it.get(b"Subtype").and_then(Object::as_name).is_ok_and(|name| name == b"Form"));
    for (form, resources) in Vec::from_iter(forms.map(|(id, it)| (id, it.get(b"Resources").ok().cloned()))) {
        let mut page = dictionary! {"Type" => "Page", "Parent" => root, "Contents" => form};
        resources.into_iter().for_each(|resources| page.set("Resources", resources));
        let page = document.add_object(page);
        document.get_dictionary_mut(root)?.get_mut(b"Kids")?.as_array_mut()?.push(page.into());
    }
    Ok(())
}

fn add_pages(document: &Document, room: &mut usize, parts: &mut Vec<Option<Vec<u8>>>) {
    let pages = document.get_pages();
    // Many pages can share one stream, so each is paid for before any is parsed.
    let is_paid = |id| take(room, |limit| document.get_page_content_with_limit(id, limit)).is_some();
    let paid = pages.values().copied().take(MAX_PAGES).map(is_paid).take_while(|is_paid| *is_paid).count();
    let chunks = document.extract_text_chunks_with_limit(&Vec::from_iter(1..=paid as u32), MAX_PAGE_BYTES);
    parts.extend((paid < pages.len() || chunks.iter().any(Result::is_err)).then_some(None));
    parts.push(Some(chunks.into_iter().flatten().collect::<String>().replace('\0', "").into_bytes()));
}

/// Form fields, annotations, bookmarks and metadata.
fn add_strings(object: &Object, strings: &mut Vec<u8>) {
    let mut add_all = |fields: &Dictionary| fields.iter().for_each(|(_, field)| add_strings(field, strings));
    match object {
        Object::Dictionary(fields) => add_all(fields),
        Object::Stream(stream) => add_all(&stream.dict),
        Object::Array(items) => items.iter().for_each(|item| add_strings(item, strings)),
        Object::String(..) => {
            strings
                .extend(lopdf::decode_text_string(object).unwrap_or_default().replace('\0', "").bytes().chain([b'\n']));
        }
        _ => {}
    }
}
