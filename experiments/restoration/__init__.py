"""Super-resolution by PSNR and SSIM."""
