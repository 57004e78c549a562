// Matrices and data sets.
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "boost/data/dataset.h"
#include "boost/parameters.h"
#include "python/boost/arrays.h"
#include "python/boost/collective.h"

namespace tanglewood::python {
namespace {

using boost::Dataset;
using boost::Matrix;
using boost::Settings;

template <class Array>
Matrix::Values values_of(const Array& array) {
  const bool is_f64 = array.dtype() == nb::dtype<double>();
  if (!is_f64 && array.dtype() != nb::dtype<float>()) fail("values must be float32 or float64");
  return {array.data(), is_f64};
}

/// The Python object keeps the arrays alive, so none may be a converted copy.
void define_matrix(nb::module_& module) {
  nb::class_<Matrix>(module, "Matrix")
      .def_static(
          "dense",
          [](const nb::ndarray<nb::ro, nb::ndim<2>>& array) {
            if (array.device_type() == nb::device::rocm::value) {
              fail<DeviceUnavailable>("this array is on an AMD GPU, and ROCm is not supported");
            }
            const bool on_host = array.device_type() == nb::device::cpu::value;
            return Matrix::dense(values_of(array), array.shape(0), array.shape(1), array.stride(0),
                                 array.stride(1),
                                 on_host ? "" : concat("cuda:", array.device_id()));
          },
          nb::arg().noconvert(), nb::keep_alive<0, 1>())
      .def_static(
          "sparse",
          [](const nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>& values,
             const Vector<i64>& offsets, const Vector<u32>& indices, u64 columns) {
            if (values.size() != indices.size()) {
              fail("a sparse matrix has ", values.size(), " values for ", indices.size(),
                   " indices");
            }
            return Matrix::sparse(values_of(values), span_of(offsets), span_of(indices), columns);
          },
          nb::arg().noconvert(), nb::arg().noconvert(), nb::arg().noconvert(), nb::arg(),
          nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>(), nb::keep_alive<0, 3>())
      .def_prop_ro("rows", &Matrix::rows)
      .def_prop_ro("columns", &Matrix::columns)
      .def_prop_ro("is_sparse", &Matrix::is_sparse);
}

void define_dataset(nb::module_& module) {
  nb::class_<Dataset>(module, "Dataset")
      .def(
          "__init__",
          [](Dataset* self, const Matrix& matrix, const std::vector<u32>& categorical,
             const Settings& settings, nb::handle workers) {
            const auto collective = collective_of(workers);
            const nb::gil_scoped_release release;
            new (self) Dataset(matrix, categorical, boost::parse_parameters(settings), collective);
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def(
          "__init__",
          [](Dataset* self, const Vector<u8>& bytes) {
            new (self) Dataset(boost::Contents::from_bytes(text_of(bytes)));
          },
          Unlocked())
      .def(
          "__init__",
          [](Dataset* self, const Dataset& left, const Dataset& right) {
            boost::Contents contents = left.contents();
            contents.append_features(right.contents());
            new (self) Dataset(contents);
          },
          Unlocked())
      .def("to_bytes",
           [](const Dataset& self) {
             return to_bytes(unlocked([&] { return self.contents().to_bytes(); }));
           })
      .def(
          "__init__",
          [](Dataset* self, const Matrix& matrix, const Dataset& reference,
             const Settings& settings) {
            new (self) Dataset(matrix, reference, boost::parse_parameters(settings));
          },
          Unlocked())
      .def("__init__", [](Dataset* self, const Dataset& whole,
                          const Vector<u32>& rows) { new (self) Dataset(whole, span_of(rows)); })
      .def_prop_ro("rows", &Dataset::rows)
      .def_prop_ro("features", [](const Dataset& self) { return self.features().size(); })
      .def("has_bins_of", &Dataset::has_bins_of)
      .def("bins",
           [](const Dataset& self, std::size_t feature) {
             const boost::FeatureBins& bins = self.features().at(feature);
             return nb::make_tuple(bins.usable ? bins.count : 0, bins.bounds, bins.categories,
                                   bins.min, bins.max);
           })
      .def_prop_rw("feature_names", &Dataset::feature_names, &Dataset::set_feature_names)
      .def_prop_rw(
          "label", [](const Dataset& self) { return to_numpy(self.targets().labels); },
          [](Dataset& self, const Vector<f32>& values) { self.set_labels(span_of(values)); })
      .def_prop_rw(
          "weight", [](const Dataset& self) { return to_numpy(self.targets().weights); },
          [](Dataset& self, const Vector<f32>& values) { self.set_weights(span_of(values)); })
      .def_prop_rw(
          "init_score", [](const Dataset& self) { return to_numpy(self.targets().init_scores); },
          [](Dataset& self, const Vector<f64>& values) { self.set_init_scores(span_of(values)); })
      .def_prop_rw(
          "group", [](const Dataset& self) { return to_numpy(self.targets().query_offsets); },
          [](Dataset& self, const Vector<i64>& sizes) { self.set_query_sizes(span_of(sizes)); });
}

const Bindings matrix("boost", &define_matrix);
const Bindings dataset("boost", &define_dataset);

}  // namespace
}  // namespace tanglewood::python
