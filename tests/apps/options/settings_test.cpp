#include "apps/options/settings.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "model/error.h"
#include "model/units.h"
#include "support/files.h"

namespace jetprof::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::ThrowsMessage;

class SettingsTest : public ::testing::Test {
 protected:
  ~SettingsTest() override {
    for (const std::string& name : variables_) unsetenv(name.c_str());
  }

  void set_variable(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), 1);
    variables_.push_back(name);
  }

  static Settings read(const Arguments& arguments, std::vector<std::string> names = {}) {
    if (names.empty()) {
      names = setting_names();
      std::erase(names, "out");  // It has the flag of recv-out.
    }
    Flags flags("test", "");
    SettingFlags setting_flags(flags, names);
    EXPECT_TRUE(flags.parse(arguments));
    return setting_flags.read();
  }

  Settings read_with(const std::string& xml, Arguments arguments = {}) {
    write_file(folder_ / "jetprof.xml", xml);
    arguments.insert(arguments.end(), {"--config", folder_ / "jetprof.xml"});
    return read(arguments);
  }

  TempDir folder_;
  std::vector<std::string> variables_;
};

TEST_F(SettingsTest, AFlagBeatsTheEnvironmentWhichBeatsTheFile) {
  set_variable("JETPROF_DEVICE", "variable");
  set_variable("JETPROF_SPOOL_SIZE", "2MiB");
  set_variable("JETPROF_TAG", "b=variable,c=variable");
  const Settings settings = read_with(
      "<jetprof><device>file</device><spool-size>1MB</spool-size><window>250 ms</window>"
      "<tag>a=file</tag><tag>b=file</tag></jetprof>",
      {"--device", "flag", "--tag", "c=x=y"});
  EXPECT_EQ(settings.device, "flag");
  EXPECT_EQ(settings.spool_bytes, 2U << 20);
  EXPECT_EQ(settings.window_ns, 250 * kMillisecondNs);
  EXPECT_THAT(settings.tags,
              ElementsAre(Pair("a", "file"), Pair("b", "variable"), Pair("c", "x=y")));
  EXPECT_EQ(settings.collect, std::nullopt);
}

TEST_F(SettingsTest, ASwitchBeatsTheFileInBothDirections) {
  const std::string on = "<jetprof><graph-detail>true</graph-detail></jetprof>";
  const std::string off = "<jetprof><graph-detail>false</graph-detail></jetprof>";
  EXPECT_TRUE(read_with(on).graph_detail);
  EXPECT_FALSE(read_with(on, {"--graph-detail=false"}).graph_detail);
  EXPECT_TRUE(read_with(off, {"--graph-detail"}).graph_detail);
}

TEST_F(SettingsTest, ASecretInTheEnvironmentBeatsTheFileButNotAFlag) {
  const std::string xml = "<jetprof><token-file>/old</token-file></jetprof>";
  set_variable("JETPROF_TOKEN", "");
  EXPECT_EQ(read_with(xml).token_file, "/old");
  set_variable("JETPROF_TOKEN", "new");
  EXPECT_EQ(read_with(xml).token_file, "");
  EXPECT_EQ(read_with(xml, {"--token-file", "/newest"}).token_file, "/newest");
}

TEST_F(SettingsTest, TheUsersFileIsFoundAndOnlyWantedSettingsAreTaken) {
  set_variable("XDG_CONFIG_HOME", folder_.path());
  write_file(folder_ / "jetprof/jetprof.xml",
             "<jetprof><spool>queue</spool><out>/a</out><recv-out>/b</recv-out></jetprof>");
  const Settings settings = read({}, {"spool", "recv-out"});
  EXPECT_EQ(settings.spool, folder_ / "jetprof/queue");
  EXPECT_EQ(settings.out, "");
  EXPECT_EQ(settings.recv_out, "/b");
  EXPECT_EQ(read({"--out", "c"}, {"recv-out"}).recv_out, "c");
}

TEST_F(SettingsTest, TheFileMayBeSavedInAnyOrdinaryWay) {
  const std::string plain =
      "<jetprof>\r\n\r\n\t<frame>\r\n infer &amp; draw </frame>\r\n"
      "<!-- x --><budget>8kB/s</budget>\r\n</jetprof>\r\n";
  std::string wide = "\xFF\xFE";
  for (const char c : "<?xml version=\"1.0\" encoding=\"UTF-16\"?>" + plain) wide += {c, '\0'};
  for (const std::string& xml :
       {plain, "\xEF\xBB\xBF" + plain, wide, "\n\n<?xml version='1.0'?>" + plain}) {
    const Settings settings = read_with(xml);
    EXPECT_EQ(settings.frames.last, "infer & draw");
    EXPECT_EQ(settings.budget_bytes_per_s, 8000U);
  }
}

TEST_F(SettingsTest, FramesMayRepeatAndAStrongerSourceReplacesThem) {
  const auto frames = [&](const Arguments& flags) {
    FrameNames names =
        read_with("<jetprof><frame>a</frame><frame>b</frame></jetprof>", flags).frames;
    names.more.push_back(names.last);
    return names.more;
  };
  EXPECT_THAT(frames({}), ElementsAre("a", "b"));
  set_variable("JETPROF_FRAME", "gemm<8, 4>");
  EXPECT_THAT(frames({}), ElementsAre("gemm<8, 4>"));
  EXPECT_THAT(frames({"--frame=c", "--frame=d", "--frame=c"}), ElementsAre("d", "c"));
  EXPECT_THAT(frames({"--frame=c", "--frame="}), ElementsAre(""));
  Arguments nine;
  for (int i = 0; i < 9; ++i) nine.push_back("--frame=" + std::to_string(i));
  EXPECT_THAT([&] { frames(nine); }, ThrowsMessage<Error>(HasSubstr("More than 8 frames")));
}

TEST_F(SettingsTest, AMistakeInTheFileIsNamedWithItsLine) {
  for (const auto& [body, message] : std::vector<std::pair<std::string, std::string>>{
           {"<spoool>a</spoool>", "line 3: there is no setting <spoool>; did you mean <spool>?"},
           {"<Spool_Size>1MB</Spool_Size>", "did you mean <spool-size>?"},
           {"<window>5</window>", "line 3: <window> cannot be '5'; give a time with its unit"},
           {"<window>1 5s</window>", "line 3: <window> cannot be '1 5s'"},
           {"<collect>all</collect>", "line 3: <collect> cannot be 'all'; give sensors, ranges"},
           {"<send>host:99999</send>", "line 3: <send> cannot be 'host:99999'"},
           {"<deadline>infer</deadline>", "line 3: <deadline> cannot be 'infer'"},
           {"<send host='a'/>", "line 3: <send> must hold a value and nothing else"},
           {"<out>a</out>\n<out>b</out>", "line 4: <out> is set a second time"},
           {"<frame>a</fram>", "line 3: the element that starts here is closed under another name"},
           {"frame=a", "line 3: <jetprof> holds the loose text 'frame=a'"},
           {"</jetprof><jetprof>", "line 3: <jetprof> comes after the end of <jetprof>"}}) {
    const std::string xml = "<jetprof>\r\n\r\n" + body + "\n</jetprof>";
    EXPECT_THAT([&] { read_with(xml); }, ThrowsMessage<Error>(HasSubstr(message)));
  }
  EXPECT_THAT([&] { read_with(""); }, ThrowsMessage<Error>(HasSubstr("holds no XML element")));
  EXPECT_THAT(
      [&] {
        read({"--config", folder_ / "none"});
      },
      ThrowsMessage<Error>(HasSubstr("No such file")));
}

TEST_F(SettingsTest, ABadFlagOrVariableIsNamed) {
  EXPECT_THAT(
      [&] {
        read_with("<jetprof/>", {"--tag", "x"});
      },
      ThrowsMessage<Error>(HasSubstr("--tag cannot be 'x'")));
  set_variable("JETPROF_SENSOR_PERIOD", "1h");
  EXPECT_THAT([&] { read_with("<jetprof/>"); },
              ThrowsMessage<Error>(HasSubstr("JETPROF_SENSOR_PERIOD cannot be '1h'")));
}

TEST_F(SettingsTest, EachIsInTheManualAndHasAnExampleThatWorks) {
  const std::string manual = contents(source_path("docs/settings.md"));
  const std::string sample = contents(source_path("platform/jetprof.xml"));
  EXPECT_EQ(read_with(sample).send, "");
  for (const std::string& name : setting_names()) {
    EXPECT_THAT(manual, HasSubstr("`" + name + "`"));
    const size_t start = sample.find("\n  <" + name + ">");
    ASSERT_NE(start, std::string::npos) << name;
    const std::string example = sample.substr(start, sample.find('\n', start + 1) - start);
    EXPECT_NO_THROW(read_with("<jetprof>" + example + "</jetprof>")) << example;
  }
}

}  // namespace
}  // namespace jetprof::test
