#include "retrieval/package.h"

#include <archive.h>
#include <archive_entry.h>
#include <expat.h>

#include <memory>

#include "retrieval/text.h"
#include "support/error.h"
#include "support/system_library.h"

namespace nopal::retrieval {
namespace {

constexpr std::size_t kMaxPackageBytes = 4 * kMaxTextBytes, kMaxXmlDepth = 200, kMaxXmlNodes = 4'000'000;
constexpr std::size_t kBlockBytes = 1 << 16;

struct LibArchive {
  SystemLibrary library{"libarchive", {"libarchive.so.13", "libarchive.so", "libarchive.dylib"}};
  NOPAL_IMPORT(library, archive_read_new);
  NOPAL_IMPORT(library, archive_read_free);
  NOPAL_IMPORT(library, archive_read_support_format_zip_seekable);
  NOPAL_IMPORT(library, archive_read_open_filename);
  NOPAL_IMPORT(library, archive_read_next_header);
  NOPAL_IMPORT(library, archive_read_data);
  NOPAL_IMPORT(library, archive_entry_pathname_utf8);
};

struct Expat {
  SystemLibrary library{"Expat", {"libexpat.so.1", "libexpat.so", "libexpat.dylib"}};
  NOPAL_IMPORT(library, XML_ParserCreate);
  NOPAL_IMPORT(library, XML_ParserFree);
  NOPAL_IMPORT(library, XML_SetUserData);
  NOPAL_IMPORT(library, XML_SetElementHandler);
  NOPAL_IMPORT(library, XML_SetCharacterDataHandler);
  NOPAL_IMPORT(library, XML_SetEntityDeclHandler);
  NOPAL_IMPORT(library, XML_StopParser);
  NOPAL_IMPORT(library, XML_Parse);
};

const Expat& expat() {
  static const Expat library;
  return library;
}

void require_within_limit(std::size_t bytes, const std::string& name) {
  if (bytes <= kMaxPackageBytes) return;
  fail(ErrorKind::kTooLong, "{} holds over {} MiB of XML; split it", name, kMaxPackageBytes >> 20);
}

std::string local_name(std::string_view name) {
  return std::string(name == "r:id" ? name : name.substr(name.find(':') + 1));
}

struct XmlBuilder {
  XML_Parser parser;
  XmlNode document{};
  std::vector<XmlNode*> open{&document};
  std::size_t nodes = 0;
  const char* fault = nullptr;

  // An exception must not cross Expat's frames.
  template <class Work>
  static void with(void* user, const Work& work) {
    XmlBuilder& self = *static_cast<XmlBuilder*>(user);
    if (self.fault != nullptr) return;
    try {
      work(self);
      if (self.open.size() > kMaxXmlDepth || self.nodes > kMaxXmlNodes) self.fault = "is too large; split it";
    } catch (const std::bad_alloc&) {
      self.fault = "does not fit in memory";
    }
    if (self.fault != nullptr) expat().XML_StopParser(self.parser, XML_FALSE);
  }

  static void on_start(void* user, const char* name, const char** attributes) {
    with(user, [&](XmlBuilder& self) {
      XmlNode& node = self.open.back()->children.emplace_back(XmlNode{local_name(name)});
      for (; *attributes != nullptr; attributes += 2)
        node.attributes.emplace_back(local_name(attributes[0]), attributes[1]);
      self.open.push_back(&node);
      self.nodes += 1 + node.attributes.size() / 2;
    });
  }

  static void on_end(void* user, const char* /*name*/) {
    with(user, [](XmlBuilder& self) { self.open.pop_back(); });
  }

  static void on_text(void* user, const char* text, int size) {
    with(user, [&](XmlBuilder& self) {
      std::vector<XmlNode>& siblings = self.open.back()->children;
      if (siblings.empty() || !siblings.back().name.empty()) siblings.emplace_back();
      siblings.back().text.append(text, size);
    });
  }
};

}  // namespace

std::string_view XmlNode::attribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &std::pair<std::string, std::string>::first);
  return found != attributes.end() ? std::string_view(found->second) : "";
}

const XmlNode& XmlNode::operator[](std::string_view child_name) const {
  static const XmlNode missing;
  const auto found = std::ranges::find(children, child_name, &XmlNode::name);
  return found != children.end() ? *found : missing;
}

// NOLINTNEXTLINE(misc-no-recursion): kMaxXmlDepth bounds it
std::vector<const XmlNode*> XmlNode::all(std::string_view descendant_name) const {
  std::vector<const XmlNode*> found;
  for (const XmlNode& child : children) {
    const auto inner = child.name == descendant_name ? std::vector{&child} : child.all(descendant_name);
    found.insert(found.end(), inner.begin(), inner.end());
  }
  return found;
}

std::string_view XmlNode::value() const { return (*this)[""].text; }

Package::Package(const Path& path, const Poll& poll) : name_(path.string()), poll_(poll) {
  static const LibArchive zip;
  const std::unique_ptr<archive, int (*)(archive*)> reader(zip.archive_read_new(), zip.archive_read_free);
  if (!reader) throw std::bad_alloc();
  const auto require = [&](bool is_fine) {
    if (!is_fine) fail(ErrorKind::kBadFile, "{} is damaged, or needs a password", name_);
  };
  zip.archive_read_support_format_zip_seekable(reader.get());
  require(zip.archive_read_open_filename(reader.get(), name_.c_str(), kBlockBytes) == ARCHIVE_OK);

  std::string block(kBlockBytes, '\0');
  std::size_t total = 0;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = zip.archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF; poll()) {
    require(status >= ARCHIVE_WARN);
    const char* name = zip.archive_entry_pathname_utf8(entry);
    const std::string_view part = name != nullptr ? name : "";
    if (!is_one_of(ascii_lower(part.substr(part.rfind('.') + 1)), {"xml", "rels", "opf", "xhtml", "html", "htm"}))
      continue;
    std::string& bytes = parts_[std::string(part)];
    for (la_ssize_t size = 0; (size = zip.archive_read_data(reader.get(), block.data(), block.size())) != 0;) {
      require(size > 0);
      bytes.append(block, 0, size);
      total += size;
      require_within_limit(total, name_);
    }
  }
}

const std::string& Package::bytes(const std::string& part) const {
  if (!has(part)) fail(ErrorKind::kBadFile, "{} is damaged: it lacks {:.200}", name_, part);
  const std::string& text = parts_.at(part);
  bytes_read_ += text.size();
  require_within_limit(bytes_read_, name_);
  return text;
}

XmlNode Package::xml(const std::string& part) const {
  poll_();
  const std::string& text = bytes(part);
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(expat().XML_ParserCreate(nullptr),
                                                                       expat().XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  XmlBuilder builder{parser.get()};
  expat().XML_SetUserData(parser.get(), &builder);
  expat().XML_SetElementHandler(parser.get(), XmlBuilder::on_start, XmlBuilder::on_end);
  expat().XML_SetCharacterDataHandler(parser.get(), XmlBuilder::on_text);
  // No office program writes entities, and they can make a small part huge.
  expat().XML_SetEntityDeclHandler(parser.get(), [](void* user, auto... /*entity*/) {
    XmlBuilder::with(user, [](XmlBuilder& self) { self.fault = "declares XML entities"; });
  });
  if (expat().XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), 1) != XML_STATUS_OK) {
    fail(ErrorKind::kBadFile, "{} {}", name_,
         builder.fault != nullptr ? builder.fault : "is damaged: its XML is not well formed");
  }
  return std::move(builder.document.children.at(0));
}

std::string Package::resolve(const std::string& from, std::string_view link) {
  return (Path("/" + from).parent_path() / link).lexically_normal().relative_path().string();
}

}  // namespace nopal::retrieval
