struct Image;

#[taskyard::task]
fn render() -> std::io::Result<Image> {
    Ok(Image)
}

fn main() {}
