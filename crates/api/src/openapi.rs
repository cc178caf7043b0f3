//! What the OpenAPI document says of all routes alike.

use minimq_control::types::{Error, ErrorKind};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Components, Content, Info, OpenApi, Ref, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};

pub(crate) fn complete(mut document: OpenApi) -> OpenApi {
    document.info = Info::new("minimq", env!("CARGO_PKG_VERSION"));
    let components = document.components.get_or_insert_with(Components::new);
    components.schemas.insert(Error::name().into(), Error::schema());
    components.schemas.insert(ErrorKind::name().into(), ErrorKind::schema());
    components
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    // The empty requirement is for a cluster without a token.
    let with_token = SecurityRequirement::new("token", Vec::<String>::new());
    document.security = Some(vec![SecurityRequirement::default(), with_token]);

    let error = Content::new(Some(Ref::from_schema_name(Error::name())));
    let failure =
        ResponseBuilder::new().description("Why not").content("application/json", error).build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    document
}
