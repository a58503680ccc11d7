// Unicode has two ways to write é: as one character (NFC), or as e and a combining accent (NFD), which macOS
// prefers. They look the same, so names and categories are compared in the second.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "base/spelling.h"

namespace mlp {
namespace accents {

struct Accent {
  std::string_view mark;
  std::string_view pairs;  // each letter that has this mark, followed by the same letter without it
};

// clang-format off
constexpr Accent kAccents[] = {
    {"\u0300", "ÀAÈEÌIÒOÙUàaèeìiòoùuǛÜǜüЀЕЍИѐеѝиẦÂầâẰĂằăỀÊềêỒÔồôỜƠờơỪƯừưỲYỳy"},
    {"\u0301", "ÁAÉEÍIÓOÚUÝYáaéeíióoúuýyĆCćcĹLĺlŃNńnŔRŕrŚSśsŹZźzǗÜǘüΆΑΈΕΉΗΊΙΌΟΎΥΏΩΐϊάαέεήηίιΰϋόούυώωЃГЌК"
               "ѓгќкẤÂấâẮĂắăẾÊếêỐÔốôỚƠớơỨƯứư"},
    {"\u0302", "ÂAÊEÎIÔOÛUâaêeîiôoûuĈCĉcĜGĝgĤHĥhĴJĵjŜSŝsŴWŵwŶYŷyẬẠậạỆẸệẹỘỌộọ"},
    {"\u0303", "ÃAÑNÕOãañnõoĨIĩiŨUũuẪÂẫâẴĂẵăẼEẽeỄÊễêỖÔỗôỠƠỡơỮƯữưỸYỹy"},
    {"\u0304", "ĀAāaĒEēeĪIīiŌOōoŪUūuǕÜǖü"},
    {"\u0306", "ĂAăaĔEĕeĞGğgĬIĭiŎOŏoŬUŭuЎУЙИйиўуẶẠặạ"},
    {"\u0307", "ĊCċcĖEėeĠGġgİIŻZżz"},
    {"\u0308", "ÄAËEÏIÖOÜUäaëeïiöoüuÿyŸYΪΙΫΥϊιϋυЁЕЇІёеїі"},
    {"\u0309", "ẢAảaẨÂẩâẲĂẳăẺEẻeỂÊểêỈIỉiỎOỏoỔÔổôỞƠởơỦUủuỬƯửưỶYỷy"},
    {"\u030A", "ÅAåaŮUůu"},
    {"\u030B", "ŐOőoŰUűu"},
    {"\u030C", "ČCčcĎDďdĚEěeĽLľlŇNňnŘRřrŠSšsŤTťtŽZžzǍAǎaǏIǐiǑOǒoǓUǔuǙÜǚü"},
    {"\u031B", "ƠOơoƯUưu"},
    {"\u0323", "ẠAạaẸEẹeỊIịiỌOọoỢƠợơỤUụuỰƯựưỴYỵy"},
    {"\u0326", "ȘSșsȚTțt"},
    {"\u0327", "ÇCçcĢGģgĶKķkĻLļlŅNņnŖRŗrŞSşsŢTţt"},
    {"\u0328", "ĄAąaĘEęeĮIįiŲUųu"},
    {"\u3099", "がかぎきぐくげけごこざさじしずすぜせぞそだたぢちづつでてどとばはびひぶふべへぼほゔうゞゝ"
               "ガカギキグクゲケゴコザサジシズスゼセゾソダタヂチヅツデテドトバハビヒブフベヘボホヴウヷワ"
               "ヸヰヹヱヺヲヾヽ"},
    {"\u309A", "ぱはぴひぷふぺへぽほパハピヒプフペヘポホ"},
};
// clang-format on

// A Korean syllable is made of two or three letters, which follow from its number.
inline bool appendHangul(std::string& out, std::string_view letter) {
  if (letter.size() != 3 || letter < "\uAC00" || letter > "\uD7A3") return false;
  const uint32_t index = ((letter[0] & 0xF) << 12 | (letter[1] & 0x3F) << 6 | (letter[2] & 0x3F)) - 0xAC00;
  appendUtf8(out, 0x1100 + index / 588);
  appendUtf8(out, 0x1161 + index % 588 / 28);
  if (index % 28 > 0) appendUtf8(out, 0x11A7 + index % 28);
  return true;
}

// For each letter with a mark: the letter without it, and the mark.
inline std::map<std::string_view, std::pair<std::string_view, std::string_view>> partsOfLetters() {
  std::map<std::string_view, std::pair<std::string_view, std::string_view>> parts;
  for (const auto& [mark, pairs] : kAccents) {
    for (size_t at = 0; at < pairs.size();) {
      const std::string_view letter = pairs.substr(at, utf8Length(pairs, at));
      const std::string_view base = pairs.substr(at + letter.size(), utf8Length(pairs, at + letter.size()));
      parts[letter] = {base, mark};
      at += letter.size() + base.size();
    }
  }
  return parts;
}

inline void appendDecomposed(std::string& out, std::string_view letter) {
  static const auto kParts = partsOfLetters();
  if (const auto found = letter.size() > 1 ? kParts.find(letter) : kParts.end(); found != kParts.end()) {
    appendDecomposed(out, found->second.first);
    out += found->second.second;
  } else if (!appendHangul(out, letter)) {
    out += letter;
  }
}

}  // namespace accents

// The text in NFD, for the letters of European languages, Vietnamese, Japanese and Korean.
inline std::string decomposed(std::string_view text) {
  std::string out;
  for (size_t at = 0, length = 0; at < text.size(); at += length) {
    length = std::max<size_t>(utf8Length(text, at), 1);
    accents::appendDecomposed(out, text.substr(at, length));
  }
  return out;
}

}  // namespace mlp
