#pragma once

// The page, as one document that needs nothing else.

#include <string>
#include <string_view>

#include "input/profile_loader.h"
#include "report/json/view.h"

namespace jetprof {

// With a view or a comparison in it. With "null", it asks the receiver that served it.
std::string page_html(std::string_view json);

// Reads the sources of `profile` once more, so that the page can hold it in slices and add up any
// span.
View saved_view(Profile profile, const std::vector<InputRun>& sources, const InputOptions& input,
                const std::vector<Limit>& limits);

}  // namespace jetprof
