package shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
public class Spring {
    @GetMapping("/")
    String home() {
        return "Java " + Runtime.version().feature();
    }

    public static void main(String[] args) {
        SpringApplication.run(Spring.class, args);
    }
}
