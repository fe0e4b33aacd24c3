// Folders of photos as people really keep them.
#include <doctest/doctest.h>

#include "support/checks.hpp"
#include "tenscope/detail/dataset.hpp"
#include "tenscope/error.hpp"
#include "tenscope/safetensors.hpp"

namespace tenscope::testing {
namespace {

using Labels = std::vector<int64_t>;

class PhotoSet {
 public:
  explicit PhotoSet(std::initializer_list<const char*> photos) {
    const std::string photo = read_bytes(fixture("images/decode/baseline.jpg"));
    for (const char* name : photos) dir.write(name, photo);
    for (const char* stray :
         {".DS_Store", "._a.jpg", "Thumbs.db", "README.md", "__MACOSX/x/a.jpg", ".git/a.png"}) {
      dir.write(stray, "stray");
    }
  }

  detail::Dataset open(const std::string& name = {}) const {
    return detail::Dataset::open(name.empty() ? dir.path() : dir.path() / name,
                                 {network, 8, classes});
  }

  Labels labels() const {
    const detail::Dataset data = open();
    Labels found;
    for (int64_t i = 0; data.has_labels() && i < data.size(); ++i) found.push_back(data.label(i));
    return found;
  }

  Labels labels_from(std::string_view csv) const {
    dir.write("labels.csv", csv);
    return labels();
  }

  std::string refusal(std::string_view csv = {}) const {
    return message_of<InvalidInput>([&] { csv.empty() ? labels() : labels_from(csv); });
  }

  TempDir dir;
  detail::Network network = detail::make_network("resnet18");
  int64_t classes = 1000;
};

TEST_CASE("class folders go by name, synonym, synset or index") {
  const PhotoSet set({"007/a.JPG", "Great_White_Shark/deep/b.jpeg", "carassius auratus/c.png",
                      "n01440764/d.jpg", "n15075141-toilet_tissue/e.jpg"});
  CHECK(set.labels() == Labels{7, 2, 1, 0, 999});
  CHECK(set.open().warnings().size() == set.network.photo_warnings().size());
}

TEST_CASE("a model's own names come before indices") {
  PhotoSet set({"1/a.jpg", "Cat/b.jpg"});
  set.network.labels = {"1", "dog", "cat"};
  set.classes = 3;
  CHECK(set.labels() == Labels{0, 2});
}

TEST_CASE("a label that matches no class, or two, is an error that names it") {
  CHECK(contains(PhotoSet({"unicorn/a.jpg"}).refusal(), R"(the label "unicorn" matches no class)"));
  CHECK(contains(PhotoSet({"1000/a.jpg"}).refusal(), R"("1000" matches no class)"));
  CHECK(contains(PhotoSet({"crane/a.jpg"}).refusal(), "matches the classes 134 and 517"));
  CHECK(contains(PhotoSet({"a.jpg"}).refusal("file,label\n\na.jpg,-1\n"),
                 R"(labels.csv, line 3: the label "-1")"));
}

TEST_CASE("labels.csv reads as spreadsheets save it") {
  const PhotoSet set({"a.jpg", "sub/b, c.jpg"});
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string_view("File\tLabel\r\na.jpg\t1\r\nb, c.jpg\t0\r\n"))
    utf16 += {c, '\0'};
  const auto check = [&](std::string_view csv) {
    CAPTURE(csv);
    CHECK(set.labels_from(csv) == Labels{1, 0});
  };
  check("file,label\na.jpg,1\n\"sub/b, c.jpg\",0");
  check("a.jpg,1\n\"b, c.jpg\",0\n");
  check("\uFEFFFile name;Class\r\nsub\\b, c.jpg;tench, Tinca tinca\r\n a.jpg ; goldfish \r\n;\r\n");
  check("sep=;\r\nfile;label\r\n./a.jpg;1.0\r\nC:\\photos\\b, c.jpg;0\r\n");
  check("\"label\",note,image,,\rn01443537,\"a \"\"b\"\"\nc\",\"a.jpg\",,\r0,,\"b, c.jpg\",,\r");
  check(",filename,class_id\n0,a.jpg,1\n1,\"b, c.jpg\",0\n");
  check("id,label\na,1\n\"b, c\",0\n");
  check("file,predicted_label,label\na.jpg,5,1\n\"b, c.jpg\",5,0\nd.webp,5,5\n");
  check("Holiday photos\n\nfile;label\na.jpg;1\nb, c.jpg;0\n");
  check(utf16);
}

TEST_CASE("a labels.csv that does not fit its folder says where") {
  const PhotoSet set({"a.jpg", "b.jpg"});
  CHECK(contains(set.refusal("a.jpg,1\nz.jpg,2\n"), R"(line 2: "z.jpg" is no JPEG or PNG)"));
  CHECK(contains(set.refusal("a.jpg,1\nb.jpg,\n"), "line 2 must have a file and a label"));
  CHECK(contains(set.refusal("a.jpg,1\na.jpg,2\n"), R"(is labelled "2", but "1" before)"));
  CHECK(contains(set.refusal("a.jpg,\"1\n"), "never closed"));
  CHECK(contains(set.refusal("file,label\n"), "lists no photos"));
  CHECK(contains(set.refusal("file,old label,new label\na.jpg,1,2\n"), "name just one column"));
  CHECK(contains(PhotoSet({"cats/1.jpg", "dogs/2.jpg"}).refusal("cats/2.jpg,1\n"),
                 "is no JPEG or PNG"));
  CHECK(set.labels_from("a.jpg,1\n") == Labels{1});
  CHECK(contains(set.open().warnings().at(0), R"(no label: "b.jpg")"));
}

TEST_CASE("photos need no labels, and batches are filled up") {
  const PhotoSet set({"a.jpg", "b.jpg", "c.jpg", "d.webp"});
  CHECK(set.labels().empty());
  CHECK(contains(set.open().warnings().at(0), "d.webp"));
  Labels counts;
  set.open().for_each_batch(2, [&](detail::Inputs inputs, int64_t, int64_t count) {
    CHECK(inputs[0].shape() == Shape{2, 3, 8, 8});
    CHECK(inputs[0].select(0, 0).to_vector() == inputs[0].select(0, 1).to_vector());
    counts.push_back(count);
  });
  CHECK(counts == Labels{2, 1});
  CHECK(contains(PhotoSet({}).refusal(), "holds no JPEG or PNG photos"));
}

TEST_CASE("stacked inputs are read a sample at a time, and split evenly") {
  const PhotoSet set({});
  const Tensor x = Tensor::random({6, 3, 2, 2});
  set.dir.write("x.safetensors", serialize_safetensors({{"input", x}}));
  const auto [few, rest] = set.open("x.safetensors").split(2);
  CHECK(rest.size() == 4);
  few.for_each_batch(1, [&](detail::Inputs inputs, int64_t first, int64_t) {
    CHECK(inputs[0].to_vector() == x.select(0, 3 * first).to_vector());
  });
  set.dir.write("y.safetensors", serialize_safetensors({{"images", x}}));
  CHECK(contains(message_of<InvalidInput>([&] { set.open("y.safetensors"); }),
                 R"(has no tensor named "input")"));
}

}  // namespace
}  // namespace tenscope::testing
