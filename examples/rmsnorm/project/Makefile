# `make cuda` or `make cpu`. A campaign passes a candidate's defines in WAVESMITH_FLAGS.
OPTIONS = -O3 -shared $(WAVESMITH_FLAGS) -o librmsnorm.so

cuda:
	nvcc -arch=native -Xcompiler -fPIC $(OPTIONS) rmsnorm.cu
cpu:
	$(CXX) -fPIC $(OPTIONS) rmsnorm.cpp
