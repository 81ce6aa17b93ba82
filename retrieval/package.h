// A ZIP file of XML parts, which is what office documents and e-books are. libarchive and Expat read it, and are
// loaded on first use.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "retrieval/document.h"

namespace nopal::retrieval {

// Names have no namespace prefix, except that a relationship's r:id stays apart from an id.
struct XmlNode {
  std::string name;  // empty for text
  std::string text;
  std::vector<std::pair<std::string, std::string>> attributes;
  std::vector<XmlNode> children;

  // Empty if it is missing.
  std::string_view attribute(std::string_view key) const;
  // The first child of this name, or an empty node.
  const XmlNode& operator[](std::string_view child_name) const;
  // The descendants of this name, but not those inside them.
  std::vector<const XmlNode*> all(std::string_view descendant_name) const;
  // The text that is directly inside it.
  std::string_view value() const;
};

class Package {
 public:
  // Keeps the parts that may hold text. Errors, here and later, name the file. `poll` must outlive the package.
  Package(const Path& path, const Poll& poll);

  bool has(const std::string& part) const { return parts_.contains(part); }
  const std::string& bytes(const std::string& part) const;
  // The part's root element.
  XmlNode xml(const std::string& part) const;
  const std::string& name() const { return name_; }
  const Poll& poll() const { return poll_; }

  // The part that a link in the part `from` leads to.
  static std::string resolve(const std::string& from, std::string_view link);

 private:
  std::string name_;
  const Poll& poll_;
  std::map<std::string, std::string> parts_;
  // A document can list one slide or chapter any number of times, so each reading counts towards the size limit.
  mutable std::size_t bytes_read_ = 0;
};

}  // namespace nopal::retrieval
