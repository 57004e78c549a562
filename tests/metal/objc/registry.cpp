// IOKit's registry, which holds one entry: the GPU's driver, with its number of cores.
#include "objc/metal.h"

namespace tanglewood::stand_in {
namespace {

constexpr unsigned driver_entry = 0x1203;

struct Matching : Object {
  explicit Matching(const char* name) : class_name(name) {}
  std::string class_name;
};

struct NSNumber : Object {
  explicit NSNumber(std::int64_t number) : value(number) {}
  std::int64_t value;
};

[[maybe_unused]] const bool defined =
    (method("integerValue", +[](NSNumber& self) { return self.value; }), true);

void expect_held(unsigned entry) {
  require(entry == driver_entry && machine().registry_entries > 0, "no such entry is held");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Apple's names
extern "C" {

void objc_release(Id id);

Id IOServiceMatching(const char* name) { return give(std::make_shared<Matching>(name)); }

unsigned IOServiceGetMatchingService(unsigned port, Id matching) {
  require(port == 0, "only the default main port is imitated");
  const bool found =
      object_as<Matching>(matching)->class_name == "AGXAccelerator" && machine().cores;
  objc_release(matching);
  if (!found) return 0;
  ++machine().registry_entries;
  return driver_entry;
}

Id IORegistryEntryCreateCFProperty(unsigned entry, Id key, Id allocator, unsigned options) {
  expect_held(entry);
  require(allocator == Id::nil && options == 0, "only the defaults are imitated");
  if (object_as<NSString>(key)->text != "gpu-core-count") return Id::nil;
  return give(std::make_shared<NSNumber>(machine().cores.value_or(0)));
}

int IOObjectRelease(unsigned entry) {
  expect_held(entry);
  --machine().registry_entries;
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace tanglewood::stand_in
