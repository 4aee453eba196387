//! The HTTP layer under a store's client. The client retries for minutes, which suits a busy store. Where
//! retrying cannot help, this fails the request at once, with its cause.

use std::time::Duration;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

/// An endpoint that refuses connections is more often misspelt than busy.
const PAUSES_BETWEEN_CONNECTS: [u64; 5] = [100, 200, 400, 800, 1600];

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Requests(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Requests(HttpClient);

#[async_trait]
impl HttpService for Requests {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut pauses = PAUSES_BETWEEN_CONNECTS.into_iter();
        let response = loop {
            match (self.0.execute(request.clone()).await, pauses.next()) {
                (Err(error), Some(pause)) if error.kind() == HttpErrorKind::Connect => {
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
                (Err(error), None) if error.kind() == HttpErrorKind::Connect => {
                    return Err(HttpError::new(HttpErrorKind::Unknown, error));
                }
                (response, _) => break response?,
            }
        };
        let region = response.headers().get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
        let signed_for = request.headers().get("authorization").and_then(|signature| signature.to_str().ok());
        let is_elsewhere =
            |region: &str| signed_for.is_some_and(|signature| !signature.contains(&format!("/{region}/")));
        let is_bulk_delete = request.method() == "POST" && request.uri().query() == Some("delete");
        let cause = match (response.status().as_u16(), region) {
            (status @ (301 | 400), Some(region)) if status == 301 || is_elsewhere(region) => {
                format!("the bucket is in the region {region}; set the storage's option region to that")
            }
            (status @ (400 | 405 | 501), _) if is_bulk_delete => {
                format!(
                    "the store refuses S3's DeleteObjects (HTTP {status}), without which nothing can be written there"
                )
            }
            _ => return Ok(response),
        };
        Err(HttpError::new(HttpErrorKind::Unknown, std::io::Error::other(cause)))
    }
}
