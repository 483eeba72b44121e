package format

// BundleExtension ends the name of a bundle.
const BundleExtension = ".stemma"
