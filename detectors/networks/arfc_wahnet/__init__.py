"""ARFC-WAHNet: a U-Net of MRFFIConv, WFED, HLFF and GMEA."""
