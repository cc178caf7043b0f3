//! The compact header that Java and Go clients can be told to write.

use crate::reader::{Reader, text};
use crate::{Command, Fields, Language, Malformed};

pub fn decode(header: &[u8]) -> Result<Command, Malformed> {
    let mut header = Reader(header);
    Ok(Command {
        code: header.i16("code")?.into(),
        language: match header.array("language")? {
            [0] => Language::Java,
            [1] => Language::Cpp,
            [9] => Language::Go,
            _ => Language::Other,
        },
        version: header.i16("version")?.into(),
        opaque: header.i32("opaque")?,
        flag: header.i32("flag")?,
        remark: text(header.long_bytes("remark")?).into_owned(),
        fields: decode_fields(header.long_bytes("list of header fields")?)?,
        ..Command::default()
    })
}

fn decode_fields(list: &[u8]) -> Result<Fields, Malformed> {
    let mut fields = Fields::with_capacity(list.len());
    let mut list = Reader(list);
    while !list.is_empty() {
        if fields.iter().len() == Fields::MAX_COUNT {
            return Err(Malformed(format!("a header has over {} fields", Fields::MAX_COUNT)));
        }
        let name = text(list.short_bytes("name of a header field")?);
        fields.push_text(&name, &text(list.long_bytes("value of a header field")?));
    }
    Ok(fields)
}
