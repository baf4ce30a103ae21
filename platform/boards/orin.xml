<boards>
  <!-- First, because an AGX that emulates a smaller module names both and keeps its own rails.
       VDDQ_VDD2_1V8AO is inside VIN_SYS_5V0. VDD_GPU_SOC is measured at the supply's voltage. -->
  <board name="Jetson AGX Orin" compatible="p3701-" gpcs="2"
         total="VDD_GPU_SOC VDD_CPU_CV VIN_SYS_5V0" input="VDD_GPU_SOC"/>
  <board name="Jetson Orin NX" compatible="p3767-0000 p3767-0001" total="VDD_IN" input="VDD_IN"/>
  <board name="Jetson Orin Nano" compatible="p3767-0003 p3767-0004 p3767-0005"
         total="VDD_IN" input="VDD_IN"/>
  <family name="Jetson Orin family" soc="tegra23" gpu="17000000.ga10b 17000000.gpu"
          zones="tj soc0" throttle="99"/>
</boards>
