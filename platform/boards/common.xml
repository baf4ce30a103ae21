<!-- What holds for every board. docs/sensors.md describes the elements. -->
<boards>
  <!-- In the order of a tegrastats line. Thor's video engines have one devfreq entry, gpu-nvd-0,
       between them. -->
  <engine name="nvenc0" label="NVENC0_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvenc1" label="NVENC1_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvdec0" label="NVDEC0_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvdec1" label="NVDEC1_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvjpg0" label="NVJPG0_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="msenc" clocks="msenc"/>
  <engine name="nvenc" clocks="nvenc" devfreq="154c0000.nvenc"/>
  <engine name="nvenc1" clocks="nvenc1"/>
  <engine name="nvdec" clocks="nvdec" devfreq="15480000.nvdec"/>
  <engine name="nvdec1" clocks="nvdec1"/>
  <engine name="nvjpg" clocks="nvjpg" devfreq="15380000.nvjpg"/>
  <engine name="nvjpg1" clocks="nvjpg1" devfreq="15540000.nvjpg"/>
  <engine name="vic" clocks="vic vic03" devfreq="15340000.vic"/>
  <engine name="ofa" clocks="ofa" devfreq="15a50000.ofa"/>
  <engine name="ofa" label="OFA_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvdla0" clocks="dla0_core"/>
  <engine name="nvdla1" clocks="dla1_core"/>
  <engine name="pva0" label="PVA0_FREQ" clocks="pva0_vps pva0_vps0"/>
  <engine name="ape" clocks="ape"/>

  <!-- Fans, hot-surface-alert and the voltage tables of older boards are cooling devices too, but
       slow nothing down. -->
  <throttle type="-balanced"/>
  <throttle type="-throttle-alert"/>
  <throttle type="cpufreq-"/>
  <throttle type="devfreq-"/>
  <throttle type="tegra-heavy"/>
</boards>
