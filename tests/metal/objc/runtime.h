// A strict stand-in for the Objective-C runtime. What would crash, leak or be ignored on a Mac
// throws a Refusal here.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>

#include "runtime/fail.h"

namespace tanglewood::stand_in {

class Refusal : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) fail<Refusal>(message...);
}

/// A reference from the caller's side. No two objects ever have the same one, so a use after the
/// last release is always seen.
enum class Id : std::uintptr_t { nil };

/// Objects hold each other by shared pointer, apart from the count of the caller's references.
struct Object : std::enable_shared_from_this<Object> {
  virtual ~Object() = default;
  /// Called when the caller's last reference goes.
  virtual void check_release() const {}
};

/// A new reference that the caller must release, and one that the innermost pool will.
Id give(std::shared_ptr<Object> object);
Id lend(std::shared_ptr<Object> object);

Object& object_of(Id id);
std::string class_name(const std::type_info& type);

template <class Class>
std::shared_ptr<Class> object_as(Id id) {
  Object& object = object_of(id);
  require(typeid(object) == typeid(Class), "expected ", class_name(typeid(Class)), ", not ",
          class_name(typeid(object)));
  return std::static_pointer_cast<Class>(object.shared_from_this());
}

/// For each class, how many of its objects the caller holds.
std::map<std::string, int> held_objects();

/// Makes `objc_getClass` know an object, whose methods are the class's own.
void add_class(const std::string& name, std::shared_ptr<Object> object);

using Implementation = std::function<std::uintptr_t(Object& self, std::va_list& arguments)>;
void add_method(const std::type_info& type, const std::string& selector, std::size_t arguments,
                Implementation implementation);

template <class T>
T next_argument(std::va_list& arguments) {
  if constexpr (std::is_same_v<T, bool>) {
    return (va_arg(arguments, int) & 0xff) != 0;
  } else {
    return va_arg(arguments, T);
  }
}

/// The function's first parameter is the receiver, and the rest are read from the caller's
/// registers.
template <class Result, class Class, class... Arguments>
void method(const char* selector, Result (*function)(Class&, Arguments...)) {
  add_method(typeid(Class), selector, sizeof...(Arguments),
             [function](Object& self, [[maybe_unused]] std::va_list& list) -> std::uintptr_t {
               const std::tuple<Class&, Arguments...> arguments{static_cast<Class&>(self),
                                                                next_argument<Arguments>(list)...};
               if constexpr (std::is_void_v<Result>) {
                 std::apply(function, arguments);
                 return 0;
               } else if constexpr (std::is_pointer_v<Result>) {
                 return reinterpret_cast<std::uintptr_t>(std::apply(function, arguments));
               } else {
                 return static_cast<std::uintptr_t>(std::apply(function, arguments));
               }
             });
}

}  // namespace tanglewood::stand_in
