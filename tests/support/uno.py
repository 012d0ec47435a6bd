"""Compiles sketches for an Arduino Uno, and the programs that run them under simavr."""

import subprocess
from pathlib import Path

from support.programs import ROOT

CORE = Path("/usr/share/arduino/hardware/arduino/avr/cores/arduino")
CORE_FILES = """main.cpp abi.cpp Print.cpp HardwareSerial.cpp HardwareSerial0.cpp
    hooks.c wiring.c wiring_analog.c wiring_digital.c"""
UNO = ["-mmcu=atmega328p", "-DF_CPU=16000000L", "-DDECIMAL_DIG=__DECIMAL_DIG__", "-Os", "-ffunction-sections"]
UNO += ["-fdata-sections", f"-I{CORE}", f"-I{CORE}/../../variants/standard"]
AVR_CPP = ["avr-g++", *UNO, "-std=gnu++11", "-Wall", "-Werror", "-x", "c++"]


def build_sketch(sketch, folder):
    """Compiles the sketch in one folder into another, as the Arduino tools do, and returns the program."""

    def run(*command):
        subprocess.run(command, cwd=folder, check=True)

    run("avr-gcc", *UNO, "-std=gnu++11", "-w", "-c", *(CORE / name for name in CORE_FILES.split()))
    run("avr-ar", "rcs", "core.a", *folder.glob("*.o"))  # So that only what the sketch uses is linked.
    sources = [*sketch.glob("*.ino"), *sketch.glob("*.cpp")]
    run(*AVR_CPP, "-include", "Arduino.h", *sources, "-x", "none", "core.a", "-Wl,--gc-sections", "-o", "sketch.elf")
    return folder / "sketch.elf"


def build_harness(source, folder):
    program = folder / source.stem
    subprocess.run(["gcc", "-O2", f"-I{ROOT}", "-I/usr/include/simavr", source, "-lsimavr", "-o", program], check=True)
    return program
