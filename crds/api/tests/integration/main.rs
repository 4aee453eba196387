mod crds;
mod manifests;
