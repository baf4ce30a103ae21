<boards>
  <!-- VIN is the developer kit's input: the module and the carrier together. -->
  <board name="Jetson AGX Thor" compatible="p3834-" gpcs="3"
         total="VDD_GPU VDD_CPU_SOC_MSS VIN_SYS_5V0" input="VIN" system="VIN"/>
  <family name="Jetson Thor family" soc="tegra264" gpu="gpu-gpc-0" zones="soc012"/>
</boards>
