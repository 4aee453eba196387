//! Scans of text files, on their way to a worker.

use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err, not_impl_err};
use datafusion::datasource::physical_plan::{FileScanConfig, FileScanConfigBuilder, FileSource, JsonSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion_proto::bytes::{physical_plan_from_bytes, physical_plan_to_bytes};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use prost::Message;
use querycluster_engine::{TextSource, file_scan};

use super::Plan;

#[derive(Message)]
struct TextScan {
    /// The same files and columns as a JSON scan, which DataFusion knows how to encode.
    #[prost(bytes, tag = "1")]
    files: Vec<u8>,
    /// A `TextSpec`, as JSON.
    #[prost(string, tag = "2")]
    spec: String,
}

#[derive(Debug)]
pub(super) struct TextScanCodec;

impl PhysicalExtensionCodec for TextScanCodec {
    fn try_encode(
        &self,
        node: Plan,
        buffer: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let scan = file_scan(node.as_ref());
        let Some((scan, text)) =
            scan.and_then(|scan| Some((scan, scan.file_source.downcast_ref::<TextSource>()?)))
        else {
            return not_impl_err!("{} has no encoding", node.name());
        };
        let files =
            physical_plan_to_bytes(with_source(scan, &JsonSource::new(text.table_schema().clone()))?)?;
        let spec = serde_json::to_string(text.spec()).expect("a spec is plain data");
        *buffer = TextScan { files: files.into(), spec }.encode_to_vec();
        Ok(())
    }

    fn try_decode(
        &self,
        buffer: &[u8],
        _: &[Plan],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let broken = || internal_datafusion_err!("a text scan did not arrive whole");
        let TextScan { files, spec } = TextScan::decode(buffer).map_err(|_| broken())?;
        let files = physical_plan_from_bytes(&files, context)?;
        let scan = file_scan(files.as_ref()).ok_or_else(broken)?;
        let spec = serde_json::from_str(&spec).map_err(|_| broken())?;
        with_source(scan, &TextSource::new(spec, scan.file_source.table_schema().clone()))
    }
}

fn with_source(scan: &FileScanConfig, source: &dyn FileSource) -> Result<Plan> {
    let columns = scan.file_source.projection().expect("both sources have a projection");
    let source = source.try_pushdown_projection(columns)?.expect("both sources take a list of columns");
    let scan = FileScanConfigBuilder::from(scan.clone()).with_source(source).build();
    Ok(Arc::new(DataSourceExec::new(Arc::new(scan))))
}
