// Every message that we send to Metal and Foundation. No compiler checks these: compare a new row
// with Apple's metal-cpp, and teach it to the stand-in in tests/metal/objc.
#pragma once

#include <string>

#include "backends/metal/host/objc.h"

namespace tanglewood::metal {

using Integer = long;            // NSInteger
using UInteger = unsigned long;  // NSUInteger

struct Size {  // MTLSize
  UInteger width, height = 1, depth = 1;
};

constexpr UInteger utf8_encoding = 4;                 // NSUTF8StringEncoding
constexpr Integer family_apple5 = 1005;               // MTLGPUFamilyApple5
constexpr UInteger storage_shared = 0;                // MTLResourceStorageModeShared
constexpr UInteger language_3_0 = UInteger{3} << 16;  // MTLLanguageVersion3_0, from macOS 13
constexpr UInteger status_completed = 4;    // MTLCommandBufferStatusCompleted; 5 is an error
constexpr Integer error_out_of_memory = 8;  // MTLCommandBufferErrorOutOfMemory

/// A method whose name starts with "new" gives its result away. Others lend it, until the pool
/// ends.
struct Api : Functions {
  using Functions::Functions;

  Method<Id()> new_object{*this, "new"};
  // NSString, NSNumber, NSArray, NSError
  Method<Id(const char*, UInteger)> string_with{*this, "stringWithCString:encoding:"};
  Method<const char*()> utf8{*this, "UTF8String"};
  Method<Integer()> integer{*this, "integerValue"};
  Method<UInteger()> count{*this, "count"};
  Method<Id(UInteger)> object_at{*this, "objectAtIndex:"};
  Method<Integer()> code{*this, "code"};
  Method<Id()> description{*this, "localizedDescription"};
  // MTLDevice
  Method<Id()> name{*this, "name"};
  Method<bool(Integer)> supports_family{*this, "supportsFamily:"};
  Method<UInteger()> working_set_bytes{*this, "recommendedMaxWorkingSetSize"};
  Method<UInteger()> max_buffer_bytes{*this, "maxBufferLength"};
  Method<UInteger()> max_local_bytes{*this, "maxThreadgroupMemoryLength"};
  Method<Id()> new_queue{*this, "newCommandQueue"};
  Method<Id(UInteger, UInteger)> new_buffer{*this, "newBufferWithLength:options:"};
  Method<Id(void*, UInteger, UInteger, Id)> new_buffer_over{
      *this, "newBufferWithBytesNoCopy:length:options:deallocator:"};
  Method<Id(Id, Id, Id*)> new_library{*this, "newLibraryWithSource:options:error:"};
  Method<Id(Id, Id*)> new_pipeline{*this, "newComputePipelineStateWithFunction:error:"};
  // MTLCompileOptions, MTLLibrary, MTLComputePipelineState, MTLBuffer
  Method<void(bool)> set_fast_math{*this, "setFastMathEnabled:"};
  Method<void(UInteger)> set_language{*this, "setLanguageVersion:"};
  Method<Id(Id)> new_function{*this, "newFunctionWithName:"};
  Method<UInteger()> warp_width{*this, "threadExecutionWidth"};
  Method<UInteger()> max_threads{*this, "maxTotalThreadsPerThreadgroup"};
  Method<void*()> contents{*this, "contents"};
  // MTLCommandQueue, MTLCommandBuffer
  Method<Id()> command_buffer{*this, "commandBuffer"};
  Method<Id()> compute_encoder{*this, "computeCommandEncoder"};
  Method<void()> commit{*this, "commit"};
  Method<void()> wait_until_completed{*this, "waitUntilCompleted"};
  Method<UInteger()> status{*this, "status"};
  Method<Id()> error{*this, "error"};
  // MTLComputeCommandEncoder
  Method<void(Id)> set_pipeline{*this, "setComputePipelineState:"};
  Method<void(const void*, UInteger, UInteger)> set_bytes{*this, "setBytes:length:atIndex:"};
  Method<void(Id, UInteger, UInteger)> set_buffer{*this, "setBuffer:offset:atIndex:"};
  Method<void(Size, Size)> dispatch{*this, "dispatchThreadgroups:threadsPerThreadgroup:"};
  Method<void()> end_encoding{*this, "endEncoding"};

  [[nodiscard]] Owned adopt(Id given) const { return {given, Release{this}}; }
  [[nodiscard]] Owned keep(Id lent) const { return adopt(retain(lent)); }

  [[nodiscard]] Id string(const std::string& text) const {
    return string_with(class_named("NSString"), text.c_str(), utf8_encoding);
  }

  /// A message to nil answers zero, so any step to a string may have given nothing.
  [[nodiscard]] std::string text(Id string) const {
    const char* bytes = utf8(string);
    return bytes != nullptr ? bytes : "(Metal gave no text)";
  }
};

}  // namespace tanglewood::metal
