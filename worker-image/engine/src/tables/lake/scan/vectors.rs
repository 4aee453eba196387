//! Deletion vectors, which Delta and Iceberg store alike.

use roaring::RoaringTreemap;

const MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];

/// The bytes are a length, the magic number and a bitmap, and a checksum of those two.
pub(super) fn decode(bytes: &[u8], rows: u64) -> Result<RoaringTreemap, String> {
    let parts = bytes.split_first_chunk().and_then(|(length, rest)| Some((length, rest.split_last_chunk()?)));
    let (_, (body, checksum)) = parts
        .filter(|(length, (body, _))| u32::from_be_bytes(**length) as usize == body.len())
        .ok_or("a deletion vector is cut off")?;
    if crc32fast::hash(body) != u32::from_be_bytes(*checksum) {
        return Err("a deletion vector has the wrong checksum".to_owned());
    }
    let bitmap = body.strip_prefix(&MAGIC).ok_or("a deletion vector is of an unknown kind")?;
    let deleted = RoaringTreemap::deserialize_from(bitmap).map_err(|why| why.to_string())?;
    match deleted.len() == rows {
        true => Ok(deleted),
        false => Err(format!("a deletion vector has {} rows, where the metadata says {rows}", deleted.len())),
    }
}
