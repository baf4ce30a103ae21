#pragma once

// XML as jetprof.xml and board files use it, as a plain tree whose errors name the line.

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace jetprof {

struct XmlElement {
  std::string name;
  std::string where;  // "jetprof.xml, line 7"
  std::string text;   // Trimmed, like the attributes' values.
  std::map<std::string, std::string> attributes;
  std::vector<XmlElement> children;

  // Throws Error: "WHERE: problem".
  [[noreturn]] void refuse(const std::string& problem) const;
  // Refuses an attribute that is not listed.
  void allow_attributes(std::initializer_list<std::string_view> names) const;
  // Empty if it is not there.
  std::string attribute(const std::string& key) const;
  std::string required_attribute(const std::string& key) const;
};

// The document's one root element, which must be called `root`. Throws Error.
XmlElement parse_xml(std::string_view bytes, const std::string& file, const std::string& root);
XmlElement read_xml(const std::string& path, const std::string& root);

}  // namespace jetprof
