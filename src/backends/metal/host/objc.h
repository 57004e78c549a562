// Objective-C through its runtime's C API, so that building needs no Apple header or compiler.
#pragma once

#include <memory>
#include <string>

namespace tanglewood::metal {

struct Object;
using Id = Object*;
struct SelectorName;
using Selector = const SelectorName*;

/// Where the runtime and the frameworks are.
struct Libraries {
  std::string objc = "/usr/lib/libobjc.A.dylib";
  std::string metal = "/System/Library/Frameworks/Metal.framework/Metal";
  std::string io_kit = "/System/Library/Frameworks/IOKit.framework/IOKit";
};

/// The C functions of those libraries.
struct Functions {
  explicit Functions(const Libraries& libraries);

  /// Jumps to a method with its arguments as they are, so it is called as the method's own type.
  void (*send)();
  Selector (*selector)(const char* name);
  Id (*class_named)(const char* name);
  Id (*retain)(Id object);
  void (*release)(Id object);
  void* (*push_pool)();
  void (*pop_pool)(void* pool);
  Id (*copy_all_devices)();
  Id (*create_default_device)();

  // IOKit's registry. An entry is a Mach port, and Core Foundation's objects are Objective-C's too.
  Id (*new_matching)(const char* class_name);
  /// Releases `matching`.
  unsigned (*matching_entry)(unsigned port, Id matching);
  Id (*copy_property)(unsigned entry, Id key, Id allocator, unsigned options);
  int (*release_entry)(unsigned entry);
};

template <class Signature>
class Method;

/// A selector with its types. None returns a struct, which would need another `send` on x86.
template <class Result, class... Arguments>
class Method<Result(Arguments...)> {
 public:
  Method(const Functions& functions, const char* name)
      : send_(reinterpret_cast<Result (*)(Id, Selector, Arguments...)>(functions.send)),
        selector_(functions.selector(name)) {}

  Result operator()(Id receiver, Arguments... arguments) const {
    return send_(receiver, selector_, arguments...);
  }

 private:
  Result (*send_)(Id, Selector, Arguments...);
  Selector selector_;
};

/// Until it ends, keeps the objects that methods return without giving them away.
class Pool {
 public:
  explicit Pool(const Functions& functions) : functions_(functions), pool_(functions.push_pool()) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { functions_.pop_pool(pool_); }

 private:
  const Functions& functions_;
  void* pool_;
};

struct Release {
  const Functions* functions;
  /// In a forked child it leaves the object alone.
  void operator()(Id object) const;
};

/// Holds one reference.
using Owned = std::unique_ptr<Object, Release>;

}  // namespace tanglewood::metal
