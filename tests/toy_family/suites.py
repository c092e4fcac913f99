from toy_family import Toy

from conformance import Suite, sweep

toys = Suite(sweep(Toy(arch=80, threads=32), threads=[32, 96]), level="smoke")
