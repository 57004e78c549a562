#pragma once

/// Marks what the library exports. All else in it is hidden.
#define TANGLEWOOD_API [[gnu::visibility("default")]]
