#include "text/grammar/pattern.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>

#include "support/error.h"
#include "support/utf8.h"
#include "text/grammar/grammar.h"

namespace nopal::grammar {
namespace {

constexpr int kMaxNesting = 100;

[[noreturn]] void refuse_pattern() { fail(ErrorKind::kUnsupported, "the pattern has no automaton"); }

CodeSet all_but(CodeSet codes) {
  std::ranges::sort(codes);
  CodeSet rest;
  char32_t next = 0;
  for (const auto [first, last] : codes) {
    if (first > next) rest.push_back({next, first - 1});
    next = std::max<char32_t>(next, last + 1);
  }
  if (next <= kMaxCode) rest.push_back({next, kMaxCode});
  return rest;
}

CodeSet single(char32_t code) { return {{code, code}}; }

// By its short name, such as "L" or "Lu".
CodeSet category_codes(std::string_view name) {
  CodeSet codes;
  for (char32_t code = 0; !name.empty() && code <= kMaxCode; ++code) {
    if (!std::string_view(utf8proc_category_string(static_cast<utf8proc_int32_t>(code))).starts_with(name)) continue;
    if (codes.empty() || codes.back().last + 1 != code) codes.push_back({code, code});
    codes.back().last = code;
  }
  if (codes.empty()) refuse_pattern();
  return codes;
}

// Thompson's construction, and then the subset construction.
class PatternCompiler {
 public:
  PatternCompiler(std::string_view pattern, StepCounter& counter) : rest_(pattern), counter_(counter) {}

  Automaton compile() {
    const Id search = add(), start = add();
    link(search, search, Move::kCharacter, {{0, kMaxCode}});
    link(search, start);
    const bool is_anchored = take("^");
    const Id first = add();
    link(start, first, is_anchored ? Move::kAtStart : Move::kFree);

    // A lookahead at the start is one more pattern that the whole string must match, or must not.
    std::vector<Automaton> conditions;
    while (is_anchored && (rest_.starts_with("(?=") || rest_.starts_with("(?!"))) {
      const bool is_negative = rest_[2] == '!';
      rest_.remove_prefix(3);
      const Id from = add();
      const Automaton condition = determinize(from, group(from));
      conditions.push_back(is_negative ? complement(condition) : condition);
    }
    const Id end = add();
    link(sequence(first), end);
    while (conditions.empty() && take("|")) link(sequence(start), end);
    if (!rest_.empty()) refuse_pattern();

    Automaton automaton = determinize(search, end);
    for (const Automaton& condition : conditions) automaton = intersection(automaton, condition, counter_);
    return automaton;
  }

 private:
  using Id = std::uint32_t;
  using Ids = std::set<Id>;

  struct Move {
    enum Kind { kFree, kAtStart, kAtEnd, kCharacter };

    Id target;
    Kind kind;
    CodeSet codes;  // in order
  };

  Id add() {
    counter_.spend(10);
    moves_.emplace_back();
    return moves_.size() - 1;
  }

  void link(Id from, Id to, Move::Kind kind = Move::kFree, CodeSet codes = {}) {
    counter_.spend(codes.size());
    moves_[from].push_back({to, kind, std::move(codes)});
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take_character() {
    if (rest_.empty()) refuse_pattern();
    const text::Character character = text::first_character(rest_);
    rest_.remove_prefix(character.size);
    return character.code;
  }

  std::string_view take_through(char end) {
    const std::string_view taken = rest_.substr(0, rest_.find(end));
    if (taken.size() == rest_.size()) refuse_pattern();
    counter_.spend(taken.size());  // each copy of a repeated atom reads it again
    rest_.remove_prefix(taken.size() + 1);
    return taken;
  }

  static std::uint32_t number(std::string_view digits, int base) {
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (error != std::errc() || end != digits.data() + digits.size()) refuse_pattern();
    return value;
  }

  // Each of these reads a part of the pattern, adds its states after `from`, and returns the last one.
  // NOLINTBEGIN(misc-no-recursion): kMaxNesting bounds it
  Id group(Id from) {
    if (++depth_ > kMaxNesting) refuse_pattern();
    const Id end = add();
    link(sequence(from), end);
    while (take("|")) link(sequence(from), end);
    if (!take(")")) refuse_pattern();
    --depth_;
    return end;
  }

  Id sequence(Id from) {
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') from = repetition(from);
    return from;
  }

  // Each copy of the atom is read from the pattern again.
  Id repetition(Id from) {
    const std::string_view text = rest_;
    Id in = add(), out = atom(in);
    const Count count = quantifier();
    const std::string_view after = rest_;
    const Id end = add();
    const std::uint32_t copies = count.max == kUnbounded ? std::max(count.min, 1U) : count.max;
    for (std::uint32_t i = 0; i < copies; ++i) {
      rest_ = text;
      if (i > 0) out = atom(in = add());
      if (i >= count.min) link(from, end);
      link(from, in);
      from = out;
    }
    if (count.max == kUnbounded) link(out, in);
    link(from, end);
    rest_ = after;
    return end;
  }

  Id atom(Id from) {
    if (rest_.starts_with("(?<=") || rest_.starts_with("(?<!")) refuse_pattern();
    if (take("(?<") || take("(?P<")) {
      take_through('>');
      return group(from);
    }
    if (take("(?:") || take("(")) return group(from);
    const Id end = add();
    if (take("^")) {
      link(from, end, Move::kAtStart);
    } else if (take("$")) {
      link(from, end, Move::kAtEnd);
    } else {
      link(from, end, Move::kCharacter, characters());
    }
    return end;
  }
  // NOLINTEND(misc-no-recursion)

  Count quantifier() {
    Count count;
    if (take("+")) {
      count.min = 1;
    } else if (take("?")) {
      count.max = 1;
    } else if (take("{")) {
      const std::string_view limits = take_through('}');
      count.min = number(limits.substr(0, limits.find(',')), 10);
      if (!limits.ends_with(',')) count.max = number(limits.substr(limits.find(',') + 1), 10);
      if (count.max < count.min) refuse_pattern();
    } else if (!take("*")) {
      return {1, 1};
    }
    take("?");  // a lazy quantifier matches the same strings
    return count;
  }

  CodeSet characters() {
    if (rest_.substr(0, 1).find_first_of("*+?{") == 0) refuse_pattern();
    if (take(".")) return all_but({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}});
    if (!take("[")) return member();
    const bool is_negated = take("^");
    CodeSet codes;
    while (!take("]")) {
      if (rest_.starts_with("[:")) refuse_pattern();  // other dialects read it as a named class
      CodeSet next = member();
      if (next.size() == 1 && next[0].first == next[0].last && !rest_.starts_with("-]") && take("-")) {
        const CodeSet end = member();
        if (end.size() != 1 || end[0].first != end[0].last || end[0].last < next[0].first) refuse_pattern();
        next[0].last = end[0].last;
      }
      counter_.spend(next.size());
      codes.insert(codes.end(), next.begin(), next.end());
    }
    return is_negated ? all_but(codes) : all_but(all_but(codes));
  }

  // One character, or an escape for a class of them.
  CodeSet member() {
    if (!take("\\")) return single(take_character());
    const char32_t letter = take_character();
    if (letter > 127 || !std::isalnum(static_cast<int>(letter))) return single(letter);
    constexpr std::string_view kLetters = "tnvfr", kControls = "\t\n\v\f\r";
    if (const std::size_t at = kLetters.find(static_cast<char>(letter)); at != std::string_view::npos) {
      return single(kControls[at]);
    }
    if (letter == 'x' || letter == 'u') return single(hexadecimal(letter == 'x' ? 2 : 4));
    const CodeSet codes = named_class(std::tolower(static_cast<int>(letter)));
    return letter < 'a' ? all_but(codes) : codes;
  }

  char32_t hexadecimal(std::size_t size) {
    std::string digits;
    if (size == 4 && take("{")) digits = take_through('}');
    for (std::size_t left = digits.empty() ? size : 0; left > 0; --left) digits += static_cast<char>(take_character());
    const char32_t code = number(digits, 16);
    if (code > kMaxCode || (code >= 0xD800 && code <= 0xDFFF)) refuse_pattern();
    return code;
  }

  CodeSet named_class(int letter) {
    if (letter == 'd') return {{'0', '9'}};
    if (letter == 'w') return {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    if (letter == 's') {
      return {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
              {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    }
    if (letter != 'p' || !take("{")) refuse_pattern();
    const auto [entry, is_new] = categories_.try_emplace(take_through('}'));
    if (is_new) {
      counter_.spend(kMaxCode / 10);
      entry->second = category_codes(entry->first);
    }
    return entry->second;
  }

  // All that can be reached without reading a character.
  Ids closure(Ids ids, bool is_at_start, bool is_at_end) {
    for (std::vector<Id> pending(ids.begin(), ids.end()); !pending.empty();) {
      const Id id = pending.back();
      pending.pop_back();
      for (const auto& [target, kind, codes] : moves_[id]) {
        counter_.spend(1);
        const bool is_open =
            kind == Move::kFree || (kind == Move::kAtStart && is_at_start) || (kind == Move::kAtEnd && is_at_end);
        if (is_open && ids.insert(target).second) pending.push_back(target);
      }
    }
    return ids;
  }

  // For each range of characters that are alike here, by its last character, the states that they lead to.
  std::map<char32_t, Ids> successors(const Ids& ids) {
    std::map<char32_t, Ids> targets{{kMaxCode, {}}};
    const auto each_range = [&](const auto& visit) {
      for (const Id id : ids) {
        for (const Move& move : moves_[id]) {
          for (const CodeRange range : move.codes) visit(range, move.target);
        }
      }
    };
    each_range([&](CodeRange range, Id /*target*/) {
      if (range.first > 0) targets.try_emplace(range.first - 1);
      targets.try_emplace(range.last);
    });
    each_range([&](CodeRange range, Id target) {
      for (auto at = targets.lower_bound(range.first); at != targets.end() && at->first <= range.last; ++at) {
        counter_.spend(1);
        at->second.insert(target);
      }
    });
    return targets;
  }

  // Accepts any string that starts with a match.
  Automaton determinize(Id start, Id end) {
    std::vector<Ids> subsets{{start}};
    std::map<Ids, Id> known;  // without the first subset, which alone is at the start
    Automaton automaton;
    while (automaton.states.size() < subsets.size()) {
      const bool is_at_start = automaton.states.empty();
      const Ids reached = closure(subsets[automaton.states.size()], is_at_start, false);
      Automaton::State& state = automaton.states.emplace_back();
      state.accepts = closure(reached, is_at_start, true).contains(end);
      const std::map<char32_t, Ids> matched{{kMaxCode, {end}}};
      for (const auto& [last, targets] : reached.contains(end) ? matched : successors(reached)) {
        const auto [entry, is_new] = known.try_emplace(targets, subsets.size());
        if (is_new) subsets.push_back(targets);
        state.extend(last, entry->second, counter_);
      }
    }
    return automaton;
  }

  std::string_view rest_;
  StepCounter& counter_;
  std::vector<std::vector<Move>> moves_;  // by the state that they leave
  std::map<std::string_view, CodeSet> categories_;
  int depth_ = 0;
};

}  // namespace

Automaton compile_pattern(std::string_view pattern, StepCounter& counter) {
  counter.spend(pattern.size());
  return PatternCompiler(with_short_categories(pattern), counter).compile();
}

std::string with_short_categories(std::string_view pattern) {
  constexpr std::pair<std::string_view, std::string_view> kNames[] = {
      {"{Letter}", "{L}"}, {"{Lowercase_Letter}", "{Ll}"}, {"{Uppercase_Letter}", "{Lu}"}, {"{Mark}", "{M}"},
      {"{Number}", "{N}"}, {"{Decimal_Number}", "{Nd}"},   {"{Punctuation}", "{P}"},       {"{Symbol}", "{S}"}};
  std::string result;
  while (!pattern.empty()) {
    result += pattern[0];
    pattern.remove_prefix(1);
    if (!result.ends_with("\\p") && !result.ends_with("\\P")) continue;
    for (const auto& [name, short_name] : kNames) {
      if (!pattern.starts_with(name)) continue;
      result += short_name;
      pattern.remove_prefix(name.size());
      break;
    }
  }
  return result;
}

}  // namespace nopal::grammar
