"""What makes an HDF5 dataset from a stranger safe to read."""

import h5py

# For any other filter, HDF5 would look for a plug-in to run.
_SAFE_FILTERS = {
    h5py.h5z.FILTER_DEFLATE,
    h5py.h5z.FILTER_SHUFFLE,
    h5py.h5z.FILTER_FLETCHER32,
    h5py.h5z.FILTER_LZF,
}


def is_self_contained(dataset: h5py.Dataset) -> bool:
    """Return whether a dataset's values lie in its own file, and can be read without a plug-in."""
    properties = dataset.id.get_create_plist()
    filters = {properties.get_filter(i)[0] for i in range(properties.get_nfilters())}
    return not (dataset.external or dataset.is_virtual or filters - _SAFE_FILTERS)
