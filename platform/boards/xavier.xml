<boards>
  <board name="Jetson Xavier NX" compatible="p3668-" total="VDD_IN" input="VDD_IN"/>
  <!-- No rail holds the others. GPU is measured on the supply's side of its regulator. -->
  <board name="Jetson AGX Xavier" compatible="p2888- p2972- jetson-xavier"
         total="GPU CPU SOC CV VDDRQ SYS5V" input="GPU"/>
  <family name="Jetson Xavier family" soc="tegra194" gpu="17000000.gv11b" zones="aux ao"/>
</boards>
