<boards>
  <!-- VIN is the developer kit's input: the module and the carrier together. -->
  <board name="Jetson AGX Thor" compatible="p3834-" gpcs="3"
         total="VDD_GPU VDD_CPU_SOC_MSS VIN_SYS_5V0" input="VIN" system="VIN"/>
  <family name="Jetson Thor family" soc="tegra264" gpu="gpu-gpc-0" zones="soc012"/>

  <!-- The video engines sit in the GPU and share one clock. -->
  <engine name="nvenc0" label="NVENC0_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvenc1" label="NVENC1_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvdec0" label="NVDEC0_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvdec1" label="NVDEC1_FREQ" devfreq="gpu-nvd-0"/>
  <engine name="nvjpg0" label="NVJPG0_FREQ" devfreq="gpu-nvd-0"/>
</boards>
